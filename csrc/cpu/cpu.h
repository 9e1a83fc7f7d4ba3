/* The backend that interprets PTX. There is one in a process. */
#ifndef GT_CPU_CPU_H
#define GT_CPU_CPU_H

#include "backend/backend.h"

gt_backend *gt_cpu_backend(void);

#endif
