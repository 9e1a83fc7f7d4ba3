/* The worker's part in running a GoogleTest program; see wrappers/googletest_services.h.
 *
 * A death test's statement runs in a fork of the worker. CUDA does not work in that process, and a
 * statement that died of this would pass for the wrong reason. So its first use of CUDA ends it,
 * and adds a refusal to the report, which is in memory that the two processes share. */
#pragma once

/* The cpu backend's runtime calls this. It does not return in a death test's process. */
void gt_googletest_note_cuda_call(void);
