#include "compile/reflect/layout.h"

#include <inttypes.h>

static void add_leaf(gt_layout *layout, gt_arena *arena, gt_leaf leaf) {
    gt_leaf *last = layout->count ? &layout->items[layout->count - 1] : NULL;
    bool shares_a_byte =
        last && last->offset <= leaf.offset && leaf.offset < last->offset + last->size;
    if (shares_a_byte && leaf.offset + leaf.size > last->offset + last->size)
        last->size = leaf.offset + leaf.size - last->offset;
    else if (!shares_a_byte && leaf.size)
        (void)GT_LIST_ADD(arena, *layout, leaf);
}

/* A type of size 0 counts as having no parts, since an array of empty structs may be any length. */
static uint64_t count_parts(const gt_type *type) {
    return type->size && (type->kind == GT_TYPE_ARRAY || type->kind == GT_TYPE_STRUCT) ? type->count
                                                                                       : 0;
}

/* Saturates at one past the limit. */
static uint64_t count_all_parts(const gt_type *type) {
    uint64_t own = count_parts(type), total = own;
    if (type->kind == GT_TYPE_ARRAY && own && own <= GT_LAYOUT_MAX_PARTS)
        total += own * count_all_parts(type->target);
    for (uint64_t i = 0; type->kind == GT_TYPE_STRUCT && i < own; i++)
        total += count_all_parts(type->fields[i].type);
    return total <= GT_LAYOUT_MAX_PARTS ? total : GT_LAYOUT_MAX_PARTS + 1;
}

bool gt_layout_is_possible(const gt_type *type) {
    return count_all_parts(type) <= GT_LAYOUT_MAX_PARTS;
}

gt_leaf gt_layout_leaf(const gt_type *type, uint64_t offset) {
    gt_type_kind kind = type->kind == GT_TYPE_UNION ? GT_TYPE_OPAQUE : type->kind;
    return (gt_leaf){offset, type->size, kind, type->any_sign, type->storage != NULL};
}

static void flatten(gt_layout *layout, gt_arena *arena, const gt_type *type, uint64_t offset) {
    if (type->kind == GT_TYPE_ARRAY) {
        for (uint64_t i = 0; i < count_parts(type) && !arena->failed; i++)
            flatten(layout, arena, type->target, offset + i * type->target->size);
    } else if (type->kind == GT_TYPE_STRUCT) {
        for (const gt_field *field = type->fields; field < type->fields + type->count; field++) {
            if (field->bit_size)
                add_leaf(layout, arena,
                         (gt_leaf){.offset = offset + field->offset, .size = gt_field_size(field)});
            else
                flatten(layout, arena, field->type, offset + field->offset);
        }
    } else {
        add_leaf(layout, arena, gt_layout_leaf(type, offset));
    }
}

gt_layout gt_layout_of(const gt_type *type, gt_arena *arena) {
    gt_layout layout = {0};
    if (gt_layout_is_possible(type))
        flatten(&layout, arena, type, 0);
    else
        arena->failed = true;
    return layout;
}

const gt_type *gt_layout_path(const gt_type *type, uint64_t offset, gt_text *path) {
    if (type->kind == GT_TYPE_ARRAY && type->size) {
        gt_text_format(path, "[%" PRIu64 "]", offset / type->target->size);
        return gt_layout_path(type->target, offset % type->target->size, path);
    }
    for (uint64_t i = 0; type->kind == GT_TYPE_STRUCT && i < type->count; i++) {
        const gt_field *field = &type->fields[i];
        if (offset - field->offset < gt_field_size(field)) {
            if (*field->name)
                gt_text_format(path, ".%s", field->name);
            return gt_layout_path(field->type, offset - field->offset, path);
        }
    }
    return type;
}
