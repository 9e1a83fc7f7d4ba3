/* C++ types as the compiler laid them out. A type lives in the arena it was made in, and does not
 * point into the debug information that it came from. */
#pragma once

#include "base/float8.h"
#include "ptx/dwarf.h"

typedef enum {
    GT_TYPE_OPAQUE, /* void, or a type whose layout is unknown */
    GT_TYPE_BOOL,
    GT_TYPE_SIGNED,
    GT_TYPE_UNSIGNED,
    GT_TYPE_FLOAT, /* __half too */
    GT_TYPE_BFLOAT,
    GT_TYPE_FLOAT8, /* the first of one for each gt_float8_format */
    GT_TYPE_POINTER = GT_TYPE_FLOAT8 + GT_FLOAT8_FORMATS,
    GT_TYPE_ARRAY,
    GT_TYPE_STRUCT,
    GT_TYPE_UNION,
} gt_type_kind;

/* What an integer is a handle of, which only its typedef tells; or that a struct is a CUtensorMap.
 */
typedef enum {
    GT_OBJECT_NONE,
    GT_OBJECT_TEXTURE,
    GT_OBJECT_SURFACE,
    GT_OBJECT_TENSOR_MAP
} gt_object_kind;

/* Limits on one type, counting its bases and nested members. An array's elements count as one. */
enum { GT_TYPE_MAX_NESTING = 256, GT_TYPE_MAX_MEMBERS = 1 << 16 };

typedef struct gt_type gt_type;

typedef struct {
    const char *name; /* "" for an unnamed union or struct */
    const gt_type *type;
    uint64_t offset;
    unsigned bit_size, bit_shift; /* a bit-field starts `bit_shift` (below 8) bits into `offset` */
} gt_field;

struct gt_type {
    gt_type_kind kind;
    const char *name;       /* as written: "const real*" */
    const char *plain_name; /* with typedefs resolved: "const float*" */
    uint64_t size;
    bool is_const;
    bool is_undescribed; /* a struct that is only declared, or whose size no code needs */
    bool is_too_complex; /* past those limits, and so opaque */
    bool any_sign;       /* plain char or an enum, whose sign is not the user's choice */
    gt_object_kind object;
    const gt_type *target;  /* what is pointed at, or an array's element */
    uint64_t count;         /* of an array's elements or of a struct's fields */
    const gt_field *fields; /* a base class's fields count as the struct's own */
    const gt_type *storage; /* for a library's narrow float, the struct that holds its bits */
};

/* Never NULL: if memory runs out, the arena says so. A NULL entry stands for void. Whatever the
 * entries say, no value contains itself, and each field lies within its struct. */
const gt_type *gt_type_from_dwarf(gt_dwarf_entry *entry, gt_arena *arena);

/* These make a type in the arena. If memory runs out, they give void. */
const gt_type *gt_type_keep(gt_type type, gt_arena *arena);
const gt_type *gt_type_pointer_to(const gt_type *target, const char *name, const char *plain_name,
                                  gt_arena *arena);

/* For a bit-field, the bytes that hold any of its bits. */
uint64_t gt_field_size(const gt_field *field);

/* The element of an array, of any rank; any other type itself. */
const gt_type *gt_type_element(const gt_type *type);

/* Whether it is one of PyTorch's packed tensor accessors. Its fields are then a pointer at offset
 * 0, an array of sizes and an array of strides. */
bool gt_type_is_accessor(const gt_type *type);

/* The same type. An accessor gets the name that users write, since the compiler's name for it lists
 * classes that they have never seen. */
const gt_type *gt_type_as_shown(const gt_type *type, gt_arena *arena);

bool gt_type_is_number(const gt_type *type);
bool gt_type_is_integer(gt_type_kind kind);
bool gt_type_is_float8(gt_type_kind kind);

/* Its name or its plain name, less a leading const. */
const char *gt_type_bare_name(const gt_type *type);
const char *gt_type_plain_bare_name(const gt_type *type);

/* Whether a value of the type may have a pointer among its bytes. */
bool gt_type_holds_pointer(const gt_type *type);
