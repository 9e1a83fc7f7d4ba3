/* The DWARF entries in a -G PTX text or a host's library, with the attributes that describe types
 * and signatures. They live in the caller's arena. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

enum {
    GT_DW_ARRAY = 0x01,
    GT_DW_CLASS = 0x02,
    GT_DW_ENUMERATION = 0x04,
    GT_DW_PARAMETER = 0x05,
    GT_DW_MEMBER = 0x0d,
    GT_DW_POINTER = 0x0f,
    GT_DW_REFERENCE = 0x10,
    GT_DW_UNIT = 0x11,
    GT_DW_STRUCTURE = 0x13,
    GT_DW_TYPEDEF = 0x16,
    GT_DW_UNION = 0x17,
    GT_DW_INHERITANCE = 0x1c,
    GT_DW_INLINED = 0x1d,
    GT_DW_BASE_TYPE = 0x24,
    GT_DW_CONST = 0x26,
    GT_DW_SUBPROGRAM = 0x2e,
    GT_DW_VARIABLE = 0x34,
    GT_DW_VOLATILE = 0x35,
    GT_DW_RESTRICT = 0x37,
    GT_DW_RVALUE_REFERENCE = 0x42,
    GT_DW_PARAMETER_PACK = 0x4108,
};

enum {
    GT_DW_BOOLEAN = 2,
    GT_DW_COMPLEX = 3,
    GT_DW_FLOAT = 4,
    GT_DW_SIGNED = 5,
    GT_DW_SIGNED_CHAR = 6,
    GT_DW_UNSIGNED = 7,
    GT_DW_UNSIGNED_CHAR = 8,
    GT_DW_UNICODE = 16,
};

typedef struct gt_dwarf_entry {
    unsigned tag, encoding;
    const char *name, *symbol; /* NULL if absent */
    struct gt_dwarf_entry *type, *first_child, *sibling;
    struct gt_dwarf_entry *origin; /* the declaration, which has the name and the type */
    bool is_declaration;
    uint64_t size;
    uint64_t location; /* the offset in the PTX text of a variable's symbol; or 0 */
    uint64_t value;    /* a member's or such a variable's offset, a subrange's length or an
                          enumerator's value */
    uint64_t bit_size, bit_offset; /* a bit-field's; the offset counts from the top bit of `size` */
    uint64_t start, end;           /* like `location`, for the labels around an inlined call */
    uint64_t call_file, call_line;
    uint32_t file, line;                               /* of its declaration */
    uint64_t position, type_position, origin_position; /* in .debug_info */
    void *converted; /* these three are set by compile/reflect/types.c */
    uint32_t nesting, members;
} gt_dwarf_entry;

typedef GT_LIST(gt_dwarf_entry *) gt_dwarf;

typedef struct {
    gt_text info, abbreviations, strings;
} gt_ptx_sections;

/* Assembles the debug sections of a -G PTX text (sections.c), and reads those. */
gt_status gt_dwarf_read(gt_dwarf *entries, gt_arena *arena, const char *ptx, gt_error *error);

/* Skips units of an unknown DWARF version, which come from the user's static libraries. */
gt_status gt_dwarf_read_sections(gt_dwarf *entries, gt_arena *arena,
                                 const gt_ptx_sections *sections, gt_error *error);
