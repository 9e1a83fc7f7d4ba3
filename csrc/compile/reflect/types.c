#include "compile/reflect/types.h"

#include "compile/source/cpp_lexer.h"

#include <inttypes.h>
#include <string.h>

enum { POINTER_SIZE = 8, WIDEST_NUMBER = 16 };

static const char UNNAMED[] = "<unnamed>";
static const gt_type void_type = {.name = "void", .plain_name = "void"};
static const gt_type too_complex = {.name = UNNAMED, .plain_name = UNNAMED, .is_too_complex = true};

/* A struct whose fields are yet to be filled in. They are converted later, in a loop, since they
 * may point back at the struct or start a long chain of other structs. */
typedef struct {
    const gt_dwarf_entry *entry;
    gt_field *next;
    uint64_t size;
} pending_struct;

typedef struct {
    gt_arena *arena;
    GT_LIST(pending_struct) structs;
} converter;

static const gt_type *convert(converter *c, gt_dwarf_entry *entry, unsigned depth);

static bool is_struct(const gt_dwarf_entry *entry) {
    return entry->tag == GT_DW_STRUCTURE || entry->tag == GT_DW_CLASS || entry->tag == GT_DW_UNION;
}

static bool is_base_class(const gt_dwarf_entry *member) {
    return member->type && (member->tag == GT_DW_INHERITANCE ||
                            (member->name && gt_text_starts_with(member->name, "__b_")));
}

static bool is_field(const gt_dwarf_entry *member) {
    return member->tag == GT_DW_MEMBER && !member->is_declaration;
}

/* Whether a value of this type is a value of its `type`, or several. */
static bool wraps(const gt_dwarf_entry *entry) {
    return entry->tag == GT_DW_ARRAY || entry->tag == GT_DW_TYPEDEF || entry->tag == GT_DW_CONST ||
           entry->tag == GT_DW_VOLATILE || entry->tag == GT_DW_RESTRICT;
}

/* Whether a type is within the limits, with `levels` of nesting left. If so, its nesting and member
 * count are cached in the entry. An array has a level for each dimension. */
static bool fits(gt_dwarf_entry *entry, unsigned levels) {
    if (entry->nesting || levels == 0)
        return entry->nesting && entry->nesting <= levels;
    uint32_t nesting = 0, members = 0;
    if (wraps(entry) && entry->type) {
        if (!fits(entry->type, levels - 1))
            return false;
        nesting = entry->type->nesting;
        members = entry->type->members;
    }
    for (gt_dwarf_entry *child = entry->first_child; child; child = child->sibling) {
        nesting += entry->tag == GT_DW_ARRAY && child != entry->first_child;
        if (!is_struct(entry) || !(is_field(child) || is_base_class(child)))
            continue;
        if (child->type && !fits(child->type, levels - 1))
            return false;
        nesting = child->type && child->type->nesting > nesting ? child->type->nesting : nesting;
        if ((members += 1 + (child->type ? child->type->members : 0)) > GT_TYPE_MAX_MEMBERS)
            return false;
    }
    entry->nesting = nesting + 1;
    entry->members = members;
    return entry->nesting <= levels;
}

const gt_type *gt_type_keep(gt_type type, gt_arena *arena) {
    const gt_type *copy = gt_arena_duplicate(arena, &type, sizeof type);
    return copy ? copy : &void_type;
}

const gt_type *gt_type_pointer_to(const gt_type *target, const char *name, const char *plain_name,
                                  gt_arena *arena) {
    gt_type pointer = {GT_TYPE_POINTER, name, plain_name, POINTER_SIZE, .target = target};
    return gt_type_keep(pointer, arena);
}

static void convert_number(gt_type *type, const gt_dwarf_entry *entry) {
    static const gt_type_kind kinds[] = {
        [GT_DW_BOOLEAN] = GT_TYPE_BOOL,      [GT_DW_FLOAT] = GT_TYPE_FLOAT,
        [GT_DW_SIGNED] = GT_TYPE_SIGNED,     [GT_DW_SIGNED_CHAR] = GT_TYPE_SIGNED,
        [GT_DW_UNSIGNED] = GT_TYPE_UNSIGNED, [GT_DW_UNSIGNED_CHAR] = GT_TYPE_UNSIGNED,
        [GT_DW_UNICODE] = GT_TYPE_UNSIGNED};
    static const gt_type parts[] = {{GT_TYPE_FLOAT, "float", "float", .size = 4},
                                    {GT_TYPE_FLOAT, "double", "double", .size = 8}};
    if (type->size == 16 && entry->encoding != GT_DW_COMPLEX) /* nvcc has other names for these */
        type->name = type->plain_name = entry->encoding == GT_DW_FLOAT    ? "long double"
                                        : entry->encoding == GT_DW_SIGNED ? "__int128"
                                                                          : "unsigned __int128";
    if (entry->encoding <= GT_DW_UNICODE && (entry->encoding != GT_DW_FLOAT || type->size <= 8))
        type->kind = kinds[entry->encoding];
    if (entry->encoding == GT_DW_COMPLEX && (type->size == 8 || type->size == 16)) {
        type->kind = GT_TYPE_ARRAY;
        type->target = &parts[type->size == 16];
        type->count = 2;
    }
    type->any_sign = strcmp(type->name, "char") == 0;
}

/* The debug information rarely names an enum's underlying type, so its sign is a guess. */
static void convert_enumeration(gt_type *type, const gt_dwarf_entry *entry) {
    bool negative = false, large = type->size < 4;
    for (const gt_dwarf_entry *item = entry->first_child; item; item = item->sibling) {
        negative |= (int64_t)item->value < 0;
        large |= type->size == 4 && (int64_t)item->value > INT32_MAX;
    }
    type->kind = large && !negative ? GT_TYPE_UNSIGNED : GT_TYPE_SIGNED;
    type->any_sign = true;
}

static const char *array_name(gt_arena *arena, const char *element, uint64_t count) {
    int stem = (int)strcspn(element, "[");
    return gt_arena_format(arena, "%.*s[%" PRIu64 "]%s", stem, element, count, element + stem);
}

/* One subrange for each dimension, outermost first. */
static const gt_type *convert_array(const gt_dwarf_entry *range, const gt_type *element,
                                    gt_arena *arena) {
    gt_type *type = range ? gt_arena_allocate(arena, sizeof *type) : NULL;
    if (!type)
        return element;
    const gt_type *row = convert_array(range->sibling, element, arena);
    uint64_t count = range->value > INT64_MAX / (row->size ? row->size : 1) ? 0 : range->value;
    *type = (gt_type){.kind = GT_TYPE_ARRAY,
                      .name = array_name(arena, row->name, count),
                      .plain_name = array_name(arena, row->plain_name, count),
                      .size = row->size * count,
                      .is_const = row->is_const,
                      .target = row,
                      .count = count};
    return type;
}

/* A member that does not lie within its struct gets the type void. */
static gt_field convert_member(converter *c, const gt_dwarf_entry *member, uint64_t offset,
                               uint64_t struct_size) {
    gt_field field = {.name = gt_arena_string(c->arena, member->name ? member->name : ""),
                      .type = convert(c, member->type, 0),
                      .offset = offset + member->value};
    if (member->bit_size) {
        int64_t lowest = (int64_t)(8 * member->size - member->bit_offset - member->bit_size);
        field.offset += (uint64_t)(lowest >> 3);
        field.bit_shift = (unsigned)(lowest & 7);
        field.bit_size = (uint8_t)member->bit_size;
    }
    bool is_inside =
        field.offset <= struct_size && gt_field_size(&field) <= struct_size - field.offset;
    return is_inside ? field : (gt_field){field.name, .type = &void_type};
}

/* A base class may be named by a typedef. */
static const gt_dwarf_entry *first_member(const gt_dwarf_entry *entry) {
    while (entry->tag == GT_DW_TYPEDEF && entry->type)
        entry = entry->type;
    return is_struct(entry) ? entry->first_child : NULL;
}

static void add_fields(converter *c, pending_struct *whole, const gt_dwarf_entry *entry,
                       uint64_t offset) {
    for (const gt_dwarf_entry *member = first_member(entry); member; member = member->sibling) {
        if (is_base_class(member))
            add_fields(c, whole, member->type, offset + member->value);
        else if (is_field(member))
            *whole->next++ = convert_member(c, member, offset, whole->size);
    }
}

static size_t count_fields(const gt_dwarf_entry *entry) {
    size_t count = 0;
    for (const gt_dwarf_entry *member = first_member(entry); member; member = member->sibling)
        count += is_base_class(member) ? count_fields(member->type) : is_field(member);
    return count;
}

/* The narrow floats of CUDA, c10 and CUTLASS. nvcc's debug information has no namespaces. */
static const struct {
    const char *names;
    unsigned size;
    gt_type_kind kind;
} narrow_floats[] = {
    {" Half half_t ", 2, GT_TYPE_FLOAT},
    {" BFloat16 bfloat16_t ", 2, GT_TYPE_BFLOAT},
    {" __nv_fp8_e4m3 Float8_e4m3fn float_e4m3_t ", 1, GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3FN},
    {" Float8_e4m3fnuz ", 1, GT_TYPE_FLOAT8 + GT_FLOAT8_E4M3FNUZ},
    {" __nv_fp8_e5m2 Float8_e5m2 float_e5m2_t ", 1, GT_TYPE_FLOAT8 + GT_FLOAT8_E5M2},
    {" Float8_e5m2fnuz ", 1, GT_TYPE_FLOAT8 + GT_FLOAT8_E5M2FNUZ},
    {" __nv_fp8_e8m0 Float8_e8m0fnu float_ue8m0_t ", 1, GT_TYPE_FLOAT8 + GT_FLOAT8_E8M0FNU},
};

/* Whether its first field, or that of a base class, is an unsigned integer of this size. */
static bool holds_bits(const gt_dwarf_entry *entry, uint64_t size) {
    for (const gt_dwarf_entry *member = first_member(entry); member; member = member->sibling) {
        if (is_base_class(member) && count_fields(member->type) > 0)
            return holds_bits(member->type, size);
        if (is_base_class(member) || !is_field(member))
            continue;
        const gt_dwarf_entry *bits = member->type;
        while (bits && bits->tag == GT_DW_TYPEDEF)
            bits = bits->type;
        return bits && bits->size == size && !member->bit_size &&
               (bits->encoding == GT_DW_UNSIGNED || bits->encoding == GT_DW_UNSIGNED_CHAR);
    }
    return false;
}

/* Makes a struct a number, if it has the name and the layout of a library's narrow float. */
static void recognize_float(gt_type *type, const gt_dwarf_entry *entry, gt_arena *arena) {
    for (size_t i = 0; i < sizeof narrow_floats / sizeof *narrow_floats; i++)
        if (type->size == narrow_floats[i].size && type->count == 1 &&
            gt_cpp_word_is(type->name, narrow_floats[i].names) && holds_bits(entry, type->size))
            *type = (gt_type){narrow_floats[i].kind, type->name, type->plain_name, type->size,
                              .storage = gt_type_keep(*type, arena)};
}

static void convert_struct(converter *c, gt_type *type, const gt_dwarf_entry *entry) {
    if (type->size == 2 && gt_cpp_word_is(type->name, " __half __nv_bfloat16 ")) {
        type->kind = strcmp(type->name, "__half") == 0 ? GT_TYPE_FLOAT : GT_TYPE_BFLOAT;
        return;
    }
    if (strcmp(type->name, "CUtensorMap_st") == 0)
        type->object = GT_OBJECT_TENSOR_MAP;
    if ((type->is_undescribed = entry->is_declaration || type->size == 0))
        return;
    size_t count = count_fields(entry);
    gt_field *slots = gt_arena_allocate(c->arena, count * sizeof *slots);
    if (!slots || !GT_LIST_ADD(c->arena, c->structs, (pending_struct){entry, slots, type->size}))
        return;
    type->kind = entry->tag == GT_DW_UNION ? GT_TYPE_UNION : GT_TYPE_STRUCT;
    type->fields = slots;
    type->count = count;
    recognize_float(type, entry, c->arena);
}

static const char *const_name(gt_arena *arena, const gt_type *type, const char *name) {
    return type->kind == GT_TYPE_POINTER ? name : gt_arena_format(arena, "const %s", name);
}

static gt_object_kind object_named(const char *name, const gt_type *inner) {
    if (inner->kind != GT_TYPE_UNSIGNED || inner->size != sizeof(uint64_t))
        return inner->object;
    return gt_cpp_word_is(name, " cudaTextureObject_t CUtexObject ")    ? GT_OBJECT_TEXTURE
           : gt_cpp_word_is(name, " cudaSurfaceObject_t CUsurfObject ") ? GT_OBJECT_SURFACE
                                                                        : inner->object;
}

/* `type` has the entry's own name and size. */
static void derive(gt_type *type, const gt_dwarf_entry *entry, const gt_type *inner,
                   gt_arena *arena) {
    const char *name = type->name;
    *type = *inner;
    if (!wraps(entry)) {
        char mark = entry->tag == GT_DW_POINTER ? '*' : '&';
        *type = *gt_type_pointer_to(inner, gt_arena_format(arena, "%s%c", inner->name, mark),
                                    gt_arena_format(arena, "%s%c", inner->plain_name, mark), arena);
    } else if (entry->tag == GT_DW_ARRAY) {
        *type = *convert_array(entry->first_child, inner, arena);
    } else if (entry->tag == GT_DW_TYPEDEF) {
        type->name = name;
        type->plain_name = strcmp(inner->plain_name, UNNAMED) == 0 ? name : inner->plain_name;
        type->object = object_named(name, inner);
    } else if (entry->tag == GT_DW_CONST) {
        type->is_const = true;
        type->name = const_name(arena, inner, inner->name);
        type->plain_name = const_name(arena, inner, inner->plain_name);
    }
}

static const gt_type *convert(converter *c, gt_dwarf_entry *entry, unsigned depth) {
    if (entry && entry->converted)
        return entry->converted;
    if (depth > GT_TYPE_MAX_NESTING)
        return &too_complex;
    gt_type *type = entry ? gt_arena_allocate(c->arena, sizeof *type) : NULL;
    if (!type)
        return &void_type;
    type->name = type->plain_name = gt_arena_string(c->arena, entry->name ? entry->name : UNNAMED);
    type->size = entry->size;
    bool points = entry->tag == GT_DW_POINTER || entry->tag == GT_DW_REFERENCE ||
                  entry->tag == GT_DW_RVALUE_REFERENCE;
    bool is_number_sized = type->size && WIDEST_NUMBER % type->size == 0;
    if ((is_struct(entry) || entry->tag == GT_DW_ARRAY) && !fits(entry, GT_TYPE_MAX_NESTING))
        type->is_too_complex = true;
    else if (is_struct(entry))
        convert_struct(c, type, entry);
    else if (points || wraps(entry))
        derive(type, entry, convert(c, entry->type, depth + 1), c->arena);
    else if (entry->tag == GT_DW_BASE_TYPE && is_number_sized)
        convert_number(type, entry);
    else if (entry->tag == GT_DW_ENUMERATION && is_number_sized)
        convert_enumeration(type, entry);
    return entry->converted = type;
}

const gt_type *gt_type_from_dwarf(gt_dwarf_entry *entry, gt_arena *arena) {
    converter c = {.arena = arena};
    const gt_type *type = convert(&c, entry, 0);
    for (size_t i = 0; i < c.structs.count; i++) {
        pending_struct whole = c.structs.items[i];
        add_fields(&c, &whole, whole.entry, 0);
    }
    return type;
}

uint64_t gt_field_size(const gt_field *field) {
    return field->bit_size ? (field->bit_shift + field->bit_size + 7) / 8 : field->type->size;
}

const gt_type *gt_type_element(const gt_type *type) {
    while (type->kind == GT_TYPE_ARRAY)
        type = type->target;
    return type;
}

/* Its namespace and its template parameters differ between versions of PyTorch. */
bool gt_type_is_accessor(const gt_type *type) {
    const gt_field *fields = type->fields;
    if (type->kind != GT_TYPE_STRUCT || type->count != 3 ||
        !strstr(type->plain_name, "PackedTensorAccessor") || fields[0].offset != 0 ||
        fields[0].type->kind != GT_TYPE_POINTER)
        return false;
    for (int i = 1; i < 3; i++) {
        const gt_type *axes = fields[i].type;
        if (strcmp(fields[i].name, i == 1 ? "sizes_" : "strides_") != 0 ||
            axes->kind != GT_TYPE_ARRAY || axes->count != fields[1].type->count ||
            !gt_type_is_integer(axes->target->kind) || axes->target->size > sizeof(uint64_t))
            return false;
    }
    return true;
}

const gt_type *gt_type_as_shown(const gt_type *type, gt_arena *arena) {
    if (!gt_type_is_accessor(type))
        return type;
    const gt_type *axes = type->fields[1].type;
    gt_type shown = *type;
    shown.name = shown.plain_name = gt_arena_format(
        arena, "PackedTensorAccessor%" PRIu64 "<%s, %" PRIu64 ">", 8 * axes->target->size,
        type->fields->type->target->plain_name, axes->count);
    return gt_type_keep(shown, arena);
}

bool gt_type_is_number(const gt_type *type) {
    return type->kind >= GT_TYPE_BOOL && type->kind < GT_TYPE_POINTER;
}

bool gt_type_is_integer(gt_type_kind kind) {
    return kind == GT_TYPE_SIGNED || kind == GT_TYPE_UNSIGNED;
}

bool gt_type_is_float8(gt_type_kind kind) {
    return kind >= GT_TYPE_FLOAT8 && kind < GT_TYPE_FLOAT8 + GT_FLOAT8_FORMATS;
}

bool gt_type_holds_pointer(const gt_type *type) {
    type = gt_type_element(type);
    for (uint64_t i = 0; type->fields && i < type->count; i++)
        if (gt_type_holds_pointer(type->fields[i].type))
            return true;
    return type->kind == GT_TYPE_POINTER || type->object == GT_OBJECT_TENSOR_MAP ||
           type->is_too_complex;
}

static const char *without_const(const char *name) {
    return name + (gt_text_starts_with(name, "const ") ? strlen("const ") : 0);
}

const char *gt_type_bare_name(const gt_type *type) {
    return without_const(type->name);
}

const char *gt_type_plain_bare_name(const gt_type *type) {
    return without_const(type->plain_name);
}
