/* Recovers names from the compiler's mangled symbols. Results live in the caller's arena. */
#pragma once

#include "base/arena.h"

/* The name with its namespaces and without template arguments: "physics::step".
 * "" for what has no such name, like a function's static variable. */
const char *gt_symbol_name(const char *symbol, gt_arena *arena);

/* The same, but a function's static variable gets the name that it has in the function. */
const char *gt_symbol_label(const char *symbol, gt_arena *arena);

/* The symbol less the parts that differ from one compilation of a source to the next. */
const char *gt_symbol_identity(const char *symbol, gt_arena *arena);
