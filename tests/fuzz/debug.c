/* The input is -G PTX, or a library of host code. Its debug information is followed through to
 * signatures and layouts. */
#include "targets.h"

#include "compile/reflect/elf.h"
#include "compile/reflect/layout.h"
#include "ptx/debug_unit.h"

#include <inttypes.h>
#include <string.h>

/* These keep a run short. */
enum { LARGEST_LAYOUT = 1 << 12, MOST_LEAVES = 8 };

/* Arguments are packed by their layouts, so each leaf must lie within its type. */
static void describe_type(const gt_type *type, gt_arena *arena, FILE *out) {
    if (arena->failed)
        return;
    fprintf(out, "  %s, %" PRIu64 " bytes%s", type->plain_name, type->size,
            gt_type_holds_pointer(type) ? ", holds a pointer" : "");
    gt_layout layout = type->size <= LARGEST_LAYOUT ? gt_layout_of(type, arena) : (gt_layout){0};
    for (size_t i = 0; i < layout.count; i++) {
        gt_leaf leaf = layout.items[i];
        FUZZ_REQUIRE(leaf.size <= type->size && leaf.offset <= type->size - leaf.size);
        FUZZ_REQUIRE(leaf.kind == GT_TYPE_OPAQUE || (leaf.size <= 16 && 16 % leaf.size == 0));
        if (i >= MOST_LEAVES)
            continue;
        gt_text path = {0};
        const char *name = gt_layout_path(type, leaf.offset, &path)->name;
        fprintf(out, "; %s %s at %" PRIu64, name, gt_arena_take(arena, &path), leaf.offset);
    }
    fputc('\n', out);
}

static void describe_parameter(const gt_type *type, gt_arena *arena, FILE *out) {
    describe_type(type->kind == GT_TYPE_POINTER ? type->target : type, arena, out);
}

void fuzz_describe_interface(const gt_signatures *signatures, gt_arena *arena, FILE *out) {
    for (size_t k = 0; k < signatures->kernels.count; k++) {
        const gt_kernel *kernel = &signatures->kernels.items[k];
        fprintf(out, "%s %s\n", gt_signatures_describe(kernel, arena),
                kernel->unusable ? kernel->unusable : "");
        for (size_t i = 0; !kernel->unusable && i < kernel->parameters.count; i++) {
            const gt_parameter *parameter = &kernel->parameters.items[i];
            FUZZ_REQUIRE(parameter->offset <= kernel->parameters_size &&
                         parameter->type->size <= kernel->parameters_size - parameter->offset);
            describe_parameter(parameter->type, arena, out);
        }
        if (kernel->result.type)
            describe_type(kernel->result.type, arena, out);
    }
    for (size_t i = 0; i < signatures->variables.count; i++) {
        fprintf(out, "%s\n", signatures->variables.items[i].identity);
        describe_type(signatures->variables.items[i].type, arena, out);
    }
    if (signatures->probed_type)
        describe_type(signatures->probed_type, arena, out);
}

static gt_status read_signatures(gt_compiler_output output, gt_arena *arena, FILE *out,
                                 gt_error *error) {
    static gt_callable wrapped[] = {{"lerp", 0, false, false},
                                    {"f", 0, false, true},
                                    {"lerp", 0, true, false},
                                    {"f", 0, true, false},
                                    {"g", 0, true, true}};
    output.callables.items = wrapped;
    output.callables.count = sizeof wrapped / sizeof *wrapped;
    gt_signatures signatures;
    GT_TRY(gt_signatures_read(&signatures, arena, &output, error));
    fuzz_describe_interface(&signatures, arena, out);
    return GT_OK;
}

static gt_status read_library(const char *file, size_t size, gt_arena *arena, FILE *out,
                              gt_error *error) {
    gt_strings names = {0};
    gt_elf_list_symbols(file, size, GT_ELF_DEFINED, arena, &names);
    gt_elf_list_symbols(file, size, GT_ELF_USED, arena, &names);
    fprintf(out, "%zu symbols\n", names.count);

    return read_signatures((gt_compiler_output){.library = file, .library_size = size}, arena, out,
                           error);
}

static gt_status read_ptx(const char *text, gt_arena *arena, FILE *out, gt_error *error) {

    GT_TRY(read_signatures((gt_compiler_output){{&text, 1}, .debug_ptx = {&text, 1}}, arena, out,
                           error));
    gt_ptx_unit optimised, unit;
    GT_TRY(gt_ptx_parse(&optimised, arena, text, GT_PTX_FULL, error));
    GT_TRY(gt_ptx_debug_unit_open(&unit, arena, text, &optimised, error));
    for (size_t i = unit.functions.count; i--;)
        GT_TRY(gt_ptx_debug_unit_read(unit.functions.items[i], error));
    return GT_OK;
}

gt_status fuzz_debug(const char *input, size_t size, FILE *out, gt_error *error) {
    gt_arena arena = {0};
    gt_status status = *input == '\x7f' ? read_library(input, size, &arena, out, error)
                                        : read_ptx(input, &arena, out, error);
    return fuzz_finish(&arena, status, error);
}
