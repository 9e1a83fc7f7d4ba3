#include "compile/types.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DEPTH = 256, POINTER_SIZE = 8 };

static const char UNNAMED[] = "<unnamed>";
static const gt_type void_type = {.name = "void", .plain_name = "void"};

typedef GT_LIST(gt_field) field_list;

static const gt_type *convert(gt_dwarf_entry *entry, gt_arena *arena, unsigned depth);

static void set_name(gt_type *type, const gt_dwarf_entry *entry, gt_arena *arena) {
    type->name = type->plain_name = gt_arena_string(arena, entry->name ? entry->name : UNNAMED);
}

static void convert_number(gt_type *type, const gt_dwarf_entry *entry) {
    static const gt_type parts[] = {{GT_TYPE_FLOAT, "float", "float", .size = 4},
                                    {GT_TYPE_FLOAT, "double", "double", .size = 8}};
    if (type->size == 16 && entry->encoding != GT_DW_COMPLEX) /* nvcc has other names for these */
        type->name = type->plain_name = entry->encoding == GT_DW_FLOAT    ? "long double"
                                        : entry->encoding == GT_DW_SIGNED ? "__int128"
                                                                          : "unsigned __int128";
    switch (entry->encoding) {
    case GT_DW_COMPLEX:
        if (type->size == 8 || type->size == 16)
            *type = (gt_type){GT_TYPE_ARRAY,
                              type->name,
                              type->name,
                              type->size,
                              .target = &parts[type->size == 16],
                              .count = 2};
        break;
    case GT_DW_BOOLEAN:
        type->kind = GT_TYPE_BOOL;
        break;
    case GT_DW_FLOAT:
        type->kind = type->size <= 8 ? GT_TYPE_FLOAT : GT_TYPE_OPAQUE;
        break;
    case GT_DW_SIGNED:
    case GT_DW_SIGNED_CHAR:
        type->kind = GT_TYPE_SIGNED;
        break;
    case GT_DW_UNSIGNED:
    case GT_DW_UNSIGNED_CHAR:
    case GT_DW_UNICODE:
        type->kind = GT_TYPE_UNSIGNED;
        break;
    default:
        break;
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
                                    gt_arena *arena, unsigned depth) {
    gt_type *type = range && depth < MAX_DEPTH ? gt_arena_allocate(arena, sizeof *type) : NULL;
    if (!type)
        return element;
    const gt_type *row = convert_array(range->sibling, element, arena, depth + 1);
    uint64_t count = (int64_t)range->value < 0 ? 0 : range->value;
    *type = (gt_type){.kind = GT_TYPE_ARRAY,
                      .name = array_name(arena, row->name, count),
                      .plain_name = array_name(arena, row->plain_name, count),
                      .size = row->size * count,
                      .is_const = row->is_const,
                      .target = row,
                      .count = count};
    return type;
}

static bool is_base_class(const gt_dwarf_entry *member) {
    return member->tag == GT_DW_INHERITANCE ||
           (member->name && strncmp(member->name, "__b_", 4) == 0);
}

static gt_field convert_member(gt_dwarf_entry *member, gt_arena *arena, unsigned depth) {
    gt_field field = {.name = gt_arena_string(arena, member->name ? member->name : ""),
                      .type = convert(member->type, arena, depth + 1),
                      .offset = member->value};
    if (member->bit_size) {
        uint64_t lowest = 8 * member->size - member->bit_offset - member->bit_size;
        field.offset += lowest / 8;
        field.bit_shift = (unsigned)(lowest % 8);
        field.bit_size = (unsigned)member->bit_size;
    }
    return field;
}

/* A base class may be named by a typedef. */
static gt_dwarf_entry *first_member(const gt_dwarf_entry *entry) {
    for (unsigned depth = 0; entry->tag == GT_DW_TYPEDEF && entry->type && depth < MAX_DEPTH;
         depth++)
        entry = entry->type;
    return entry->first_child;
}

/* Reads a base class's members from its entry: its own conversion may still be under way. */
static void add_fields(field_list *fields, const gt_dwarf_entry *entry, uint64_t offset,
                       gt_arena *arena, unsigned depth) {
    for (gt_dwarf_entry *member = first_member(entry); member; member = member->sibling) {
        if (is_base_class(member) && member->type && depth < MAX_DEPTH) {
            add_fields(fields, member->type, offset + member->value, arena, depth + 1);
        } else if (member->tag == GT_DW_MEMBER && !member->is_declaration) {
            gt_field field = convert_member(member, arena, depth);
            field.offset += offset;
            (void)GT_LIST_ADD(arena, *fields, field);
        }
    }
}

static size_t count_fields(const gt_dwarf_entry *entry, unsigned depth) {
    size_t count = 0;
    for (const gt_dwarf_entry *member = first_member(entry); member; member = member->sibling) {
        if (is_base_class(member) && member->type && depth < MAX_DEPTH)
            count += count_fields(member->type, depth + 1);
        else
            count += member->tag == GT_DW_MEMBER && !member->is_declaration;
    }
    return count;
}

static void convert_struct(gt_type *type, gt_dwarf_entry *entry, gt_arena *arena, unsigned depth) {
    if (type->size == 2 &&
        (!strcmp(type->name, "__half") || !strcmp(type->name, "__nv_bfloat16"))) {
        type->kind = strcmp(type->name, "__half") == 0 ? GT_TYPE_FLOAT : GT_TYPE_BFLOAT;
        return;
    }
    size_t count = count_fields(entry, depth);
    gt_field *slots = gt_arena_allocate(arena, count * sizeof *slots);
    type->is_undescribed = entry->is_declaration || type->size == 0;
    if (type->is_undescribed || !slots)
        return;
    /* A field may point back here through a const or a typedef, which copy the type. So all of it
     * is in place, but for the slots' contents, before any field is converted. */
    type->kind = entry->tag == GT_DW_UNION ? GT_TYPE_UNION : GT_TYPE_STRUCT;
    type->fields = slots;
    type->count = count;
    entry->converted = type;
    field_list fields = {0};
    add_fields(&fields, entry, 0, arena, depth);
    for (size_t i = 0; i < count && i < fields.count; i++)
        slots[i] = fields.items[i];
}

static const char *const_name(gt_arena *arena, const gt_type *type, const char *name) {
    return type->kind == GT_TYPE_POINTER ? name : gt_arena_format(arena, "const %s", name);
}

static const gt_type *convert(gt_dwarf_entry *entry, gt_arena *arena, unsigned depth) {
    if (entry && entry->converted)
        return entry->converted;
    gt_type *type = entry && depth < MAX_DEPTH ? gt_arena_allocate(arena, sizeof *type) : NULL;
    if (!type)
        return &void_type;
    const gt_type *inner = convert(entry->type, arena, depth + 1);
    set_name(type, entry, arena);
    type->size = entry->size;
    switch (entry->tag) {
    case GT_DW_BASE_TYPE:
        convert_number(type, entry);
        break;
    case GT_DW_ENUMERATION:
        convert_enumeration(type, entry);
        break;
    case GT_DW_POINTER:
    case GT_DW_REFERENCE:
    case GT_DW_RVALUE_REFERENCE: {
        char mark = entry->tag == GT_DW_POINTER ? '*' : '&';
        *type = (gt_type){.kind = GT_TYPE_POINTER,
                          .name = gt_arena_format(arena, "%s%c", inner->name, mark),
                          .plain_name = gt_arena_format(arena, "%s%c", inner->plain_name, mark),
                          .size = POINTER_SIZE,
                          .target = inner};
        break;
    }
    case GT_DW_ARRAY:
        *type = *convert_array(entry->first_child, inner, arena, depth);
        break;
    case GT_DW_TYPEDEF: {
        const char *name = type->name;
        *type = *inner;
        type->name = name;
        type->plain_name = strcmp(inner->plain_name, UNNAMED) == 0 ? name : inner->plain_name;
        break;
    }
    case GT_DW_CONST:
        *type = *inner;
        type->is_const = true;
        type->name = const_name(arena, inner, inner->name);
        type->plain_name = const_name(arena, inner, inner->plain_name);
        break;
    case GT_DW_VOLATILE:
    case GT_DW_RESTRICT:
        *type = *inner;
        break;
    case GT_DW_STRUCTURE:
    case GT_DW_CLASS:
    case GT_DW_UNION:
        convert_struct(type, entry, arena, depth);
        break;
    default:
        break;
    }
    entry->converted = type;
    return type;
}

const gt_type *gt_type_from_dwarf(gt_dwarf_entry *entry, gt_arena *arena) {
    return convert(entry, arena, 0);
}

const gt_type *gt_type_element(const gt_type *type) {
    while (type->kind == GT_TYPE_ARRAY)
        type = type->target;
    return type;
}

bool gt_type_is_number(const gt_type *type) {
    return type->kind >= GT_TYPE_BOOL && type->kind <= GT_TYPE_BFLOAT;
}

bool gt_type_is_integer(gt_type_kind kind) {
    return kind == GT_TYPE_SIGNED || kind == GT_TYPE_UNSIGNED;
}

bool gt_type_holds_pointer(const gt_type *type) {
    type = gt_type_element(type);
    for (uint64_t i = 0; type->fields && i < type->count; i++)
        if (type->fields[i].type && gt_type_holds_pointer(type->fields[i].type))
            return true;
    return type->kind == GT_TYPE_POINTER;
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
