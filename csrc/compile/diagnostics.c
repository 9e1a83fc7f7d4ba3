#include "compile/diagnostics.h"

#include "compile/artifact.h"
#include "compile/reflect/symbol_names.h"

#include <string.h>

/* line = place "): warning #" number "-D: " message. A place may have the message twice. */
static void add_host_calls(gt_text *warning, const char *log) {
    static const char marker[] = "): warning #", words[] = ") from a __host__ __device__ function(";
    for (const char *line = log, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        size_t size = (size_t)(end - line);
        const char *place_end = memmem(line, size, marker, strlen(marker));
        if (place_end && memmem(line, size, words, strlen(words)) &&
            !memmem(gt_text_string(warning), warning->size, line, (size_t)(place_end + 1 - line)))
            gt_text_format(warning, "%.*s\n", (int)size, line);
    }
}

/* nvcc also warns of a function that only the host calls. That one leaves no call through a
 * pointer in the PTX, if it is inline or a template. */
void gt_diagnostics_warn_of_host_calls(gt_text *warning, const gt_text *artifact) {
    const char *ptx = "";
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        if (part.kind == GT_PART_DEBUG_PTX)
            ptx = part.bytes;
        else if (part.kind == GT_PART_WARNINGS && part.size && strstr(ptx, ".callprototype"))
            add_host_calls(warning, part.bytes);
    }
    if (warning->size)
        gt_text_add(warning, "On a device that is a call through a null pointer, and the optimiser "
                             "drops the code that leads to it. Call a __device__ function, or put "
                             "the call under #ifndef __CUDA_ARCH__");
}

/* The first of ptxas's or nvlink's. */
static const char *find_undefined(const char *log) {
    static const char *const markers[] = {"Unresolved extern function '",
                                          "Undefined reference to '"};
    for (size_t i = 0; i < sizeof markers / sizeof *markers; i++) {
        const char *found = strstr(log, markers[i]);
        if (found)
            return found + strlen(markers[i]);
    }
    return NULL;
}

void gt_diagnostics_explain_undefined(gt_text *log) {
    const char *symbol = find_undefined(gt_text_string(log));
    if (!symbol)
        return;
    gt_arena arena = {0};
    const char *name = gt_symbol_name(gt_arena_copy(&arena, symbol, strcspn(symbol, "'")), &arena);
    /* No source of the user's would define the runtime's own. */
    if (!gt_text_starts_with(name, "cuda") && !gt_text_starts_with(name, "__"))
        gt_text_format(log,
                       "\n%s is declared, but not defined. Pass the file that defines it too, as "
                       "in compile([first, second]). If that is a .c or .cpp file, add -x cu",
                       *name ? name : "That");
    gt_arena_free(&arena);
}
