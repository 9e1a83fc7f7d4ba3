/* Reads the host compiler's object files and libraries. Results point into the file's bytes, which
 * must be followed by a NUL. What is malformed counts as absent. */
#pragma once

#include "ptx/dwarf.h"

gt_ptx_sections gt_elf_debug_sections(const char *file, size_t size);

/* Appends the global symbols that it defines, or those that it only uses. */
void gt_elf_list_symbols(const char *file, size_t size, bool defined, gt_arena *arena,
                         gt_strings *names);

/* Whether a shared library has symbols that the loader binds once for the whole process. */
bool gt_elf_has_unique_symbols(const char *file, size_t size);
