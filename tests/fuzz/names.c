/* The input is read as a mangled symbol, and as a source file: for its encoding, its directives,
 * and the names and parameter types of its functions. */
#include "targets.h"

#include "builder/host/find_functions.h"
#include "compile/reflect/symbol_names.h"
#include "compile/source/directives.h"
#include "compile/source/encoding.h"

#include <string.h>

static void scan(const char *text, FILE *out) {
    const char *end = strchr(text, '\0'), *first = gt_directives_skip_blank(text);
    gt_cpp_token cursor = gt_cpp_start(text);
    for (gt_directive found; gt_directives_next(&cursor, &found);) {
        FUZZ_REQUIRE(text <= found.start && found.start < found.operand.start &&
                     found.operand.start <= found.operand.end && found.operand.end <= end);
        FUZZ_REQUIRE(gt_cpp_line_end(found.operand.end) <= end);
        fprintf(out, "directive %d at %td%s\n", found.kind, found.start - text,
                gt_directives_match_guard(first) == found.start ? ", a guard" : "");
    }
}

static void list(const char *text, gt_arena *arena, FILE *out) {
    gt_snapshot_file file = {.label = "k.cu"};
    gt_snapshot snapshot = {.files = {&file, 1}, .searches_folders = true};
    gt_stateful_functions state = {.arena = arena};
    gt_found_functions listing = gt_find_functions(&snapshot, text, &state, &(gt_source_survey){0},
                                                   &(gt_found_classes){.arena = arena});
    gt_stateful_functions_is_used_by(&state, "f");
    for (size_t i = 0; i < listing.count; i++)
        fprintf(out, "%s takes %zu\n", listing.items[i].name, listing.items[i].parameters.count);
}

gt_status fuzz_names(const char *input, size_t size, FILE *out, gt_error *error) {
    gt_arena arena = {0};
    fprintf(out, "name %s\nlabel %s\nidentity %s\n", gt_symbol_name(input, &arena),
            gt_symbol_label(input, &arena), gt_symbol_identity(input, &arena));
    gt_text source = {0};
    gt_text_append(&source, input, size);
    bool is_text = gt_encoding_normalise(&source);
    const char *text = gt_arena_take(&arena, &source);
    if (is_text) {
        scan(text, out);
        list(text, &arena, out);
    }
    return fuzz_finish(&arena, GT_OK, error);
}
