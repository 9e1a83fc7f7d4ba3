/* What the compiled units define and use, for the search through a compilation database. Names are
 * mangled, and live in the compilation's arena. */
#pragma once

#include "builder/build_dir.h"
#include "compile/reflect/elf.h"

/* Appends an object's symbols of these kinds. */
gt_status gt_unit_symbols_list(gt_build_dir *dir, const char *object, gt_elf_symbol_kinds kinds,
                               gt_strings *names);

/* Adds the GT_PART_SYMBOLS of each unit's host code and device code to the result. */
gt_status gt_unit_symbols_collect(gt_build_dir *dir);

/* Adds one GT_PART_SYMBOLS of those that a further object would replace: the units' defaults, and
 * what the linked library leaves to shared ones. */
gt_status gt_unit_symbols_note_replaceable(gt_build_dir *dir, const char *library,
                                           const gt_strings *used);

/* After the host's linker has failed, finds in its log the symbols that no unit defines. They must
 * be mangled there. This needs none of the linker's wording, which may be in any language. */
gt_status gt_unit_symbols_note_undefined(gt_build_dir *dir, const gt_strings *used);
