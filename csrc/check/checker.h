/* The observer that passes the machine's events to the checks that a launch asks for. */
#ifndef GT_CHECK_CHECKER_H
#define GT_CHECK_CHECKER_H

#include "check/findings.h"
#include "sim/observer.h"

typedef struct {
    gt_observer observer; /* first, so that one converts to the other */
    gt_findings findings;
} gt_checker;

/* The caller ends with gt_findings_free. */
void gt_checker_start(gt_checker *checker, const gt_launch *launch);

#endif
