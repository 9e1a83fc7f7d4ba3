/* The input is PTX, for both of the parser's modes. With no header it is only outlined. */
#include "targets.h"

#include "ptx/symbol_table.h"
#include "ptx/syntax.h"
#include "ptx/vector_alignment.h"

#include <inttypes.h>

enum { LONGEST = 64 }; /* of what is written of a value or a chain of calls */

static void describe_variable(const gt_ptx_variable *variable, FILE *out) {
    FUZZ_REQUIRE(variable->initial_size <= variable->size);
    fprintf(out, "%s=", variable->name);
    for (uint64_t i = 0; i < variable->initial_size && i < LONGEST; i++)
        fprintf(out, "%02x", (unsigned char)variable->initial[i]);
    fprintf(out, "/%" PRIu64 " ", variable->size);
}

static void describe_function(const gt_ptx_function *function, FILE *out) {
    fprintf(out, "%s:", function->name);
    for (size_t i = 0; i < function->body.count; i++) {
        const gt_ptx_instruction *instruction = &function->body.items[i];
        const gt_ptx_location *location = instruction->location;
        fputc(' ', out);
        fwrite(instruction->name.start, 1, instruction->name.size, out);
        for (int depth = 0; location && depth < LONGEST; depth++, location = location->caller)
            fprintf(out, "@%s:%u", location->file->name ? location->file->name : "?",
                    location->line);
    }
}

static gt_status parse(const char *text, gt_arena *arena, FILE *out, gt_error *error) {
    gt_ptx_unit unit;
    GT_TRY(gt_ptx_parse(&unit, arena, text, GT_PTX_FULL, error));
    gt_table narrowest = gt_ptx_find_narrowest_accesses(&unit, arena);
    GT_EACH_ITEM (gt_ptx_function *const, function, unit.functions)
        gt_ptx_restore_alignments(*function, &narrowest);
    for (size_t i = 0; i < unit.variables.count; i++)
        describe_variable(unit.variables.items[i], out);
    for (size_t i = 0; i < unit.functions.count; i++)
        describe_function(unit.functions.items[i], out);
    return GT_OK;
}

static gt_status outline(const char *text, gt_arena *arena, FILE *out, gt_error *error) {
    gt_ptx_symbol_table found = {0};
    GT_TRY(gt_ptx_symbol_table_add(&found, arena, text, error));
    for (size_t i = 0; i < found.symbols.count; i++) {
        const gt_ptx_symbol *symbol = found.symbols.items[i];
        FUZZ_REQUIRE(gt_ptx_symbol_table_find(&found, symbol->name) == symbol);
        fprintf(out, "\n%s: %" PRIu64 " bytes, %zu parameters, uses", symbol->name,
                symbol->variable ? symbol->variable->size : 0,
                symbol->function ? symbol->function->parameters.count : 0);
        for (size_t j = 0; j < symbol->references.count && j < LONGEST; j++)
            fprintf(out, " %s", symbol->references.items[j]->name);
        fputs(symbol->uses_function_pointers ? " (function pointers)" : "", out);
    }
    const char *file = gt_ptx_file_name(text, 1, arena);
    fprintf(out, "\nfile 1 is %s", file ? file : "?");
    return GT_OK;
}

gt_status fuzz_ptx(const char *input, size_t size, FILE *out, gt_error *error) {
    (void)size;
    gt_arena arena = {0};
    gt_error second;
    gt_status status = strstr(input, ".version") ? parse(input, &arena, out, error) : GT_OK;
    if (outline(input, &arena, out, &second) != GT_OK && status == GT_OK)
        status = (*error = second).status;
    return fuzz_finish(&arena, status, error);
}
