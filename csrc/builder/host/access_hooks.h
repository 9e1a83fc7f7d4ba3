/* Has the host compiler report each access that host code makes; see cudart/access_watch.cpp.
 *
 * The hooks slow code down, so it gets them only if it may share memory with pending work:
 *
 * - It makes such memory or a callback, or has both threads and streams. That is guessed from the
 *   user's text, and then verified against the objects.
 * - Python passes it a Pinned. That call takes a second build, unless the code has state, which two
 *   builds would split. Then the first build has the hooks, if any function could take a Pinned. */
#pragma once

#include "builder/host/wrapper_list.h"

/* Decides before compiling. Both lists are empty for a probe. */
gt_status gt_access_hooks_choose(gt_build_dir *dir, const gt_wrapper_list *wrappers,
                                 const gt_source_survey *survey);

/* Turns the hooks on if they are missing and the objects use one of the functions that need them.
 * The folder then has `hook_options`, and the units must be compiled again. */
gt_status gt_access_hooks_verify(gt_build_dir *dir, const gt_strings *used_symbols);

/* What a unit's host compiler must be given, with commas between them; or NULL. */
const char *gt_access_hooks_options(gt_build_dir *dir, size_t unit);

/* Whether the first unit may preprocess differently now that it has the hooks. */
bool gt_access_hooks_change_macros(gt_build_dir *dir);

/* Whether to link cudart/openmp_watch.cpp. */
bool gt_access_hooks_watch_openmp(const gt_build_dir *dir);

/* Whether all that the code calls is compiled with the hooks, or is known to them. */
bool gt_access_hooks_see_all(const gt_build_dir *dir, const gt_strings *libraries,
                             const gt_strings *used_symbols);
