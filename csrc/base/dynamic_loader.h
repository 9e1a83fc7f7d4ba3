/* Loads a shared library at run time, and fills a struct of function pointers from it.
 * A library is never unloaded.
 *
 * List the functions once, as X(member, symbol, result, parameters), and expand the list with
 * GT_DYNAMIC_LOADER_MEMBER for the struct and with GT_DYNAMIC_LOADER_SYMBOL for the names. */
#pragma once

#include "base/error.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration
#define GT_DYNAMIC_LOADER_MEMBER(member, symbol, result, parameters) result(*member) parameters;
#define GT_DYNAMIC_LOADER_SYMBOL(member, symbol, result, parameters) #symbol,

/* `symbols` ends in NULL, and `functions` has one pointer for each. An error has dlerror's message.
 */
gt_status gt_dynamic_loader_load(const char *path, const char *const *symbols, void *functions,
                                 gt_error *error);
