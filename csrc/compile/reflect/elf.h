/* Reads the host compiler's object files and libraries. Results point into the file's bytes, which
 * must be followed by a NUL. What is malformed counts as absent. */
#pragma once

#include "ptx/dwarf.h"

gt_ptx_sections gt_elf_debug_sections(const char *file, size_t size);

typedef enum {
    GT_ELF_USED = 1,    /* but not defined */
    GT_ELF_STRONG = 2,  /* no other object may define it */
    GT_ELF_WEAK = 4,    /* any copy will do, as of an inline function */
    GT_ELF_DEFAULT = 8, /* declared weak, so that another object can replace it */
    GT_ELF_DEFINED = GT_ELF_STRONG | GT_ELF_WEAK | GT_ELF_DEFAULT,
} gt_elf_symbol_kinds;

/* Appends its global symbols of these kinds. */
void gt_elf_list_symbols(const char *file, size_t size, gt_elf_symbol_kinds kinds, gt_arena *arena,
                         gt_strings *names);

typedef struct {
    const char *name;
    const char *file; /* the source of a symbol that is private to one; else "" */
    uint64_t address, size;
} gt_elf_variable;

typedef GT_LIST(gt_elf_variable) gt_elf_variables;

/* Those that can be written. The strings are the file's. */
gt_elf_variables gt_elf_list_variables(const char *file, size_t size, gt_arena *arena);

/* Whether a shared library has symbols that the loader binds once for the whole process. */
bool gt_elf_has_unique_symbols(const char *file, size_t size);
