/* The backend that interprets PTX. There is one in a process. */
#ifndef GT_CPU_CPU_H
#define GT_CPU_CPU_H

#include "backend/backend.h"

/* `host` may be NULL if no host code is to run. */
gt_backend *gt_cpu_backend(const gt_backend_host *host);

#endif
