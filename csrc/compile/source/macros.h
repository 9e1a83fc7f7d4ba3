/* Writes the directives that define the user's macros, and that hide them from libraries.
 *
 * A macro named T or N breaks any library that has such a name inside it. So each given macro is
 * undefined around the toolkit's and the standard headers, and then defined again. NVRTC cannot
 * push and pop a macro, so if the source redefines one, that is marked and it is not hidden. */
#pragma once

#include "compile/source/options.h"

void gt_macros_define(gt_text *text, const gt_define *define);
void gt_macros_mark_changed(gt_text *text, const gt_define *define);

bool gt_macros_is_hidden(const gt_define *define);

/* Whether the compiler is given it as an option too, since the headers that nvcc reads before the
 * source must see it. */
bool gt_macros_is_early(const gt_define *define);

/* What goes before and after a library's #include. Both stay empty if no macro needs hiding. */
void gt_macros_hide(const gt_options *options, gt_text *before, gt_text *after);

/* True of the toolkit's headers and the standard ones. Any other library sees the macros, which may
 * be meant to configure it. */
bool gt_macros_are_hidden_from(const char *header);

/* Whether a macro of this name may configure the toolkit's headers, and so is never hidden. */
bool gt_macros_may_configure(const char *name);
