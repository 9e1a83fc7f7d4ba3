#include "compile/reflect/members.h"

#include "compile/reflect/callables.h"

#include <string.h>

static const char *next_field(const char **text, gt_arena *arena) {
    const char *start = *text + (**text == '\t');
    *text = strchrnul(start, '\t');
    return gt_arena_copy(arena, start, (size_t)(*text - start));
}

static gt_object_kind object_in(const char *declared) {
    return strstr(declared, "cudaTextureObject_t")   ? GT_OBJECT_TEXTURE
           : strstr(declared, "cudaSurfaceObject_t") ? GT_OBJECT_SURFACE
                                                     : GT_OBJECT_NONE;
}

static const gt_type *as_declared(const gt_type *type, const char *declared, gt_arena *arena) {
    gt_type copy = *type;
    copy.name = declared;
    if (type->kind == GT_TYPE_POINTER && object_in(declared))
        copy.target = as_declared(type->target, declared, arena);
    else if (type->kind == GT_TYPE_UNSIGNED)
        copy.object = object_in(declared);
    return gt_type_keep(copy, arena);
}

const gt_dwarf_entry *gt_members_describe(gt_kernel *function, size_t id, const gt_dwarf *entries,
                                          gt_arena *arena) {
    const char *text = function->name;
    function->name = next_field(&text, arena);
    char kind = function->member_kind = *next_field(&text, arena);
    const gt_dwarf_entry *own = gt_callables_describe(function, id, entries, arena);
    if (!*text && (kind == GT_MEMBER_CALL || kind == GT_MEMBER_FILL))
        return own;
    bool has_object = kind != GT_MEMBER_CONSTRUCTOR && kind != GT_MEMBER_NEW &&
                      kind != GT_MEMBER_STATIC && kind != GT_MEMBER_OVERLOAD;
    for (size_t i = 0; i < function->parameters.count - function->hidden; i++) {
        gt_parameter *parameter = &function->parameters.items[i];
        if (i == 0 && has_object) {
            parameter->name = "this";
        } else if (kind == GT_MEMBER_SETTER) {
            parameter->name = strrchr(function->name, ':') + 1;
        } else {
            parameter->name = next_field(&text, arena);
            parameter->type = as_declared(parameter->type, next_field(&text, arena), arena);
        }
    }
    return own;
}

void gt_members_add_support(gt_signatures *signatures, const gt_kernel *common, gt_arena *arena) {
    static const gt_type word = {GT_TYPE_UNSIGNED, "size_t", "size_t", .size = 8};
    static const char *const names[] = {"gputest_destroy", "gputest_read"};
    bool has_objects = false;
    GT_EACH_ITEM (const gt_kernel, function, signatures->kernels)
        has_objects |= function->result.passing == GPUTEST_PASS_OBJECT;
    for (size_t i = 0; has_objects && i < sizeof names / sizeof *names; i++) {
        gt_kernel function = *common;
        function.symbol = function.name = names[i];
        function.member_kind = GT_MEMBER_SUPPORT;
        function.result = (gt_parameter){GT_RESULT_NAME, &word, .passing = GPUTEST_PASS_NOTHING};
        for (size_t p = 0; p <= i; p++)
            gt_signatures_add_parameter(&function, NULL, &word, GPUTEST_PASS_VALUE, arena);
        (void)GT_LIST_ADD(arena, signatures->kernels, function);
    }
}
