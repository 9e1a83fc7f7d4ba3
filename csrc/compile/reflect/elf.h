/* Reads the host compiler's object files and libraries. Results point into the file's bytes, which
 * must be followed by a NUL. What is malformed counts as absent. */
#pragma once

#include "ptx/dwarf.h"

gt_ptx_sections gt_elf_debug_sections(const char *file, size_t size);

typedef enum {
    GT_ELF_USED = 1,   /* but not defined */
    GT_ELF_STRONG = 2, /* no other object may define it */
    GT_ELF_WEAK = 4,
    GT_ELF_DEFINED = GT_ELF_STRONG | GT_ELF_WEAK,
} gt_elf_symbol_kinds;

/* Appends its global symbols of these kinds. */
void gt_elf_list_symbols(const char *file, size_t size, gt_elf_symbol_kinds kinds, gt_arena *arena,
                         gt_strings *names);

/* Whether a shared library has symbols that the loader binds once for the whole process. */
bool gt_elf_has_unique_symbols(const char *file, size_t size);
