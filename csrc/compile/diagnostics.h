/* Says what some of the compilers' messages mean for the user. */
#ifndef GT_COMPILE_DIAGNOSTICS_H
#define GT_COMPILE_DIAGNOSTICS_H

#include "base/text.h"

/* Writes a warning if the artifact's device code calls a host function; otherwise nothing. */
void gt_diagnostics_warn_of_host_calls(gt_text *warning, const gt_text *artifact);

/* If device code lacks a definition, adds its name and the fix to the log. */
void gt_diagnostics_explain_undefined(gt_text *log);

#endif
