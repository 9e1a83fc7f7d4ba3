#include "verdict/addr2line.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const double SECONDS_TO_ANSWER = 60;

void gt_addr2line_request(gt_frame_table *table, const gt_backtrace *backtrace, gt_arena *arena) {
    for (uint32_t i = 0; i < backtrace->count; i++) {
        size_t known = 0;
        while (known < table->offsets.count && table->offsets.items[known] != backtrace->offsets[i])
            known++;
        if (known == table->offsets.count)
            (void)GT_LIST_ADD(arena, table->offsets, backtrace->offsets[i]);
    }
}

/* The compiler puts the builder's temporary folder before a relative name. */
static const char *strip_build_folder(const char *file) {
    const char *rest = file;
    for (const char *at = file; (at = strstr(at, "/gputest-")); at++) {
        int size = 0;
        (void)sscanf(at, "/gputest-%*16[0-9a-f]/gputest-%*6[0-9A-Za-z_]/%n", &size);
        if (size == (int)strlen("/gputest-0123456789abcdef/gputest-XXXXXX/"))
            rest = at + size + (gt_text_starts_with(at + size, "./") ? 2 : 0);
    }
    return rest;
}

/* answer = { "0x" offset "\n" { function "\n" file ":" ( line | "?" ) [ " (" note ")" ] "\n" } } */
static void parse(gt_frame_table *table, char *answer, gt_arena *arena) {
    uint32_t offset = 0;
    for (char *text; (text = strsep(&answer, "\n")) && answer;) {
        if (gt_text_starts_with(text, "0x")) {
            offset = (uint32_t)strtoul(text, NULL, 16);
            continue;
        }
        char *file = strsep(&answer, "\n"), *colon = strrchr(file, ':');
        uint32_t line = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
        if (!line)
            continue;
        *colon = '\0';
        gt_source_frame frame = {gt_arena_string(arena, text),
                                 gt_arena_string(arena, strip_build_folder(file)), line, offset};
        (void)GT_LIST_ADD(arena, table->frames, frame);
    }
}

/* Returns whether it was interrupted. */
static bool await(pid_t child, const gt_interrupt *interrupt) {
    double deadline = gt_clock_now() + SECONDS_TO_ANSWER;
    bool is_interrupted = false;
    while (!gt_process_has_ended(child, -1, NULL) && gt_clock_now() < deadline &&
           !(is_interrupted = interrupt->should_stop(interrupt->context)))
        usleep(1000);
    gt_process_stop(child);
    return is_interrupted;
}

gt_status gt_addr2line_run(gt_frame_table *table, const gt_build *build,
                           const gt_interrupt *interrupt, gt_arena *arena, gt_error *error) {
    if (!table->offsets.count)
        return GT_OK;
    const char *options[] = {"addr2line", "-afi", "-e", "/proc/self/fd/3"};
    gt_strings arguments = {0};
    gt_arena_add_strings(arena, &arguments, &(gt_strings){options, 4});
    for (size_t i = 0; i < table->offsets.count; i++)
        (void)GT_LIST_ADD(arena, arguments, gt_arena_format(arena, "%x", table->offsets.items[i]));
    if (!GT_LIST_ADD(arena, arguments, NULL) || arena->failed)
        return GT_FAIL_MEMORY(error);
    int library = gt_file_move_above_stdio(memfd_create("gputest-library", MFD_CLOEXEC));
    int output = gt_file_move_above_stdio(memfd_create("gputest-output", MFD_CLOEXEC));
    gt_command command = {arguments.items, NULL, (int[]){-1, output, -1, library}, 4, true};
    pid_t child = 0;
    bool has_started = library >= 0 && output >= 0 &&
                       gt_file_write_all(library, build->library, build->library_size) &&
                       gt_process_start(&command, &child, error) == GT_OK;
    bool is_interrupted = has_started && await(child, interrupt);
    gt_text answer = {0};
    if (has_started && lseek(output, 0, SEEK_SET) == 0 && gt_file_read_to_end(output, &answer))
        parse(table, answer.data, arena);
    arena->failed |= answer.failed;
    gt_text_free(&answer);
    gt_file_close_if_open(library);
    gt_file_close_if_open(output);
    return is_interrupted ? GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted") : GT_OK;
}

static bool is_in_runtime_header(const char *file) {
    const char *name = strrchr(file, '/');
    return name && strcmp(name, "/cuda_runtime.h") == 0;
}

/* nvcc launches a kernel through a stub, whose caller has the line of the kernel's definition. The
 * frames up to that one are dropped. */
gt_source_frames gt_addr2line_frames(const gt_frame_table *table, const gt_backtrace *backtrace,
                                     gt_arena *arena) {
    gt_source_frames frames = {0};
    bool follows_stub = false;
    for (uint32_t i = 0; i < backtrace->count; i++) {
        GT_EACH_ITEM (const gt_source_frame, frame, table->frames) {
            if (frame->offset != backtrace->offsets[i])
                continue;
            bool is_stub = strstr(frame->function, "__device_stub_");
            if (is_stub)
                frames = (gt_source_frames){0};
            else if (!follows_stub && !is_in_runtime_header(frame->file))
                (void)GT_LIST_ADD(arena, frames, *frame);
            follows_stub = is_stub;
        }
    }
    return frames;
}
