/* GoogleTest's death tests, whose statement runs in a fork of the worker.
 *
 * CUDA does not work in that process, and a statement that died of this would pass for the wrong
 * reason. So its first use of CUDA ends it, and adds a refusal to the report, which is in memory
 * that the two processes share. */
#pragma once

/* The cpu backend's runtime calls this. It does not return in a death test's process. */
void gt_death_tests_note_cuda_call(void);
