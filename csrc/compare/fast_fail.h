/* A fast path for arrays that are mostly wrong: it applies the rule to ordinary real numbers in
 * double arithmetic. A prefilter decides only what surely passes, and this only what surely fails.
 */
#ifndef GT_COMPARE_FAST_FAIL_H
#define GT_COMPARE_FAST_FAIL_H

#include "compare/rule.h"

/* Both numbers must be `plain`. Returns true, and fills `mismatch`, if they surely fail the rule.
 */
bool gt_fast_fail(const gt_rule *rule, double actual, double expected, gt_mismatch *mismatch);

#endif
