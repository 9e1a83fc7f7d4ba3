/* A finding, as the tuple that gputest/_report/_findings.py words. */
#ifndef GT_PYTHON_FINDINGS_H
#define GT_PYTHON_FINDINGS_H

#include "python/arguments/arguments.h"

extern const char *const gt_py_finding_kinds[GT_FINDING_KIND_COUNT];

PyObject *gt_py_describe_finding(const gt_arguments *arguments, const gt_finding *finding);

#endif
