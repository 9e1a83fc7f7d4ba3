#include "compile/languages.h"

#include "compile/scanner.h"

#include <stdlib.h>
#include <string.h>

#define DEVICE_WORDS " __global__ __device__ __constant__ __managed__ "

gt_language gt_language_of_name(const char *name) {
    const char *dot = strrchr(name, '.');
    gt_lexeme ending = {dot ? dot : name, strchr(name, '\0')};
    if (gt_lexeme_is(ending, " .c "))
        return GT_LANGUAGE_C;
    return gt_lexeme_is(ending, " .cpp .cc .cxx .c++ .C ") ? GT_LANGUAGE_CPP : GT_LANGUAGE_CUDA;
}

static bool starts_launch(gt_lexeme token, gt_lexeme previous) {
    return gt_text_starts_with(token.start, "<<<") && !gt_lexeme_is(previous, " operator ");
}

static bool mentions_device_code(const char *text) {
    gt_lexeme previous = {text, text};
    for (gt_lexeme token; *(token = gt_scanner_token(previous.end)).start; previous = token)
        if (gt_lexeme_is(token, DEVICE_WORDS) || starts_launch(token, previous) ||
            gt_text_starts_with(token.start, "<thrust/") ||
            gt_text_starts_with(token.start, "<cub/"))
            return true;
    return false;
}

typedef struct {
    const gt_program *program;
    bool *is_visited; /* of each file */
} search;

/* The words of a declaration, so far. */
typedef struct {
    bool is_for_device, is_for_host, is_function, is_extern;
} declaration;

static bool defines_device_code(search *s, size_t file);

/* `hidden` is the depth of conditions inside one that asks whether the compiler is CUDA's. */
static bool read_directive(search *s, gt_lexeme name, unsigned *hidden) {
    bool opens = gt_lexeme_is(name, " if ifdef ifndef ");
    if (*hidden) {
        *hidden += opens - gt_lexeme_is(name, " endif ");
        return false;
    }
    gt_lexeme token = gt_scanner_token(name.end);
    if (gt_lexeme_is(name, " include ") && gt_text_starts_with(token.start, "\"" GT_PROGRAM_PREFIX))
        return defines_device_code(s, strtoul(token.start + sizeof GT_PROGRAM_PREFIX, NULL, 10));
    for (; (opens || gt_lexeme_is(name, " elif ")) && !strchr("\n", *token.start);
         token = gt_scanner_token(token.end))
        *hidden |= gt_lexeme_is(token, " __CUDACC__ __NVCC__ __CUDA_ARCH__ __CUDA__ ");
    return false;
}

/* A header that C++ and CUDA share may declare kernels, and define __host__ __device__ functions.
 */
static bool defines_device_code(search *s, size_t file) {
    if (file >= s->program->files.count || s->is_visited[file])
        return false;
    s->is_visited[file] = true;
    const char *text = s->program->files.items[file].text;
    gt_lexeme previous = {text, text};
    declaration d = {0};
    unsigned hidden = 0;
    for (gt_lexeme token; *(token = gt_scanner_token(previous.end)).start; previous = token) {
        if (*token.start == '#') {
            if (read_directive(s, gt_scanner_token(token.end), &hidden))
                return true;
            token.end = gt_scanner_line_end(token.end);
        } else if (!hidden) {
            d.is_for_device |= gt_lexeme_is(token, DEVICE_WORDS);
            d.is_for_host |= gt_lexeme_is(token, " __host__ ");
            d.is_extern |= gt_lexeme_is(token, " extern ");
            d.is_function |= *token.start == '(';
            bool defines =
                *token.start == '{' || (*token.start == ';' && !d.is_function && !d.is_extern);
            if (starts_launch(token, previous) || (defines && d.is_for_device && !d.is_for_host))
                return true;
            if (strchr("{};", *token.start))
                d = (declaration){0};
        }
    }
    return false;
}

gt_language gt_language_of_unit(const gt_program *program, const gt_program_unit *unit,
                                gt_arena *arena) {
    gt_language named = gt_language_of_name(unit->label);
    if (named == GT_LANGUAGE_CUDA || program->options.is_all_cuda)
        return GT_LANGUAGE_CUDA;
    search s = {program, gt_arena_allocate(arena, program->files.count * sizeof(bool))};
    bool has_device_code = mentions_device_code(program->files.items[unit->file].text) ||
                           (s.is_visited && defines_device_code(&s, unit->file));
    return has_device_code ? GT_LANGUAGE_CUDA : named;
}
