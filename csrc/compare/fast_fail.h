/* A fast path for arrays that are mostly wrong: the rule, for ordinary real numbers, in doubles.
 * Where a prefilter settles only what surely passes, this settles only what surely fails. */
#ifndef GT_COMPARE_FAST_FAIL_H
#define GT_COMPARE_FAST_FAIL_H

#include "compare/rule.h"

/* Both numbers must be `plain`. Returns true, and fills `mismatch`, if they surely fail the rule.
 */
bool gt_fast_fail(const gt_rule *rule, double actual, double expected, gt_mismatch *mismatch);

#endif
