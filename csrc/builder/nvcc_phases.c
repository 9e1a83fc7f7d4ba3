#include "builder/nvcc_phases.h"

#include "base/process.h"

#include <fnmatch.h>
#include <string.h>

#define GENERATE_ID " --gen_module_id_file"

/* Each side's preprocessor has the side's number. */
enum { FRONT_END = GT_SIDE_COUNT, CICC, PTXAS, FATBINARY, HOST_COMPILER, COMMAND_COUNT };

static const char *const patterns[COMMAND_COUNT] = {
    [GT_HOST_SIDE] = "* -E * -o \"*.cpp4.ii\"*( )",
    [GT_DEVICE_SIDE] = "* -E * -o \"*.cpp1.ii\"*( )",
    [FRONT_END] = "cudafe++ * --module_id_file_name *",
    [CICC] = "@(cicc|\"$CICC_PATH/cicc\") * --module_id_file_name *",
    [PTXAS] = "ptxas *",
    [FATBINARY] = "fatbinary *",
    [HOST_COMPILER] = "* -c *.cudafe1.cpp\" -o *",
};

typedef struct {
    gt_build_dir *dir;
    const gt_build_step *step;
    gt_strings variables; /* each NAME=value */
    const char *commands[COMMAND_COUNT];
} listing;

/* line = "#$ " ( name "=" value | "-- Filter Dependencies" ... | command ) | warning */
static bool read_line(listing *l, const char *line) {
    if (!gt_text_starts_with(line, "#$ "))
        return gt_text_starts_with(line, "nvcc warning");
    line += strlen("#$ ");
    if (fnmatch("+([A-Z_])=*", line, FNM_EXTMATCH) == 0)
        return GT_LIST_ADD(l->dir->arena, l->variables, line);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (!l->commands[i] && fnmatch(patterns[i], line, FNM_EXTMATCH) == 0)
            return (l->commands[i] = line);
    return gt_text_starts_with(line, "-- Filter Dependencies");
}

static bool read_listing(listing *l) {
    gt_arena *arena = l->dir->arena;
    gt_strings arguments = {0};
    GT_EACH_ITEM (const char *const, argument, l->step->arguments)
        if (*argument)
            (void)GT_LIST_ADD(arena, arguments, *argument);
    GT_ADD_STRINGS(arena, arguments, "--dryrun", NULL);
    gt_text printed = {0};
    bool is_usual = false;
    if (!arena->failed)
        gt_process_run(arguments.items, l->dir->folder, &printed, &is_usual, &(gt_error){0});
    for (const char *at = gt_arena_take(arena, &printed), *end; *at; at = end + (*end == '\n')) {
        end = strchrnul(at, '\n');
        is_usual &= read_line(l, gt_arena_copy(arena, at, (size_t)(end - at)));
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        is_usual &= l->commands[i] != NULL;
    return is_usual && l->variables.count;
}

static const char *file(const listing *l, const char *extension) {
    return gt_build_dir_unit(l->dir, l->step->unit, extension);
}

/* nvcc would give each command to the shell too. */
static gt_build_step in_shell(const listing *l, const char *script) {
    gt_arena *arena = l->dir->arena;
    gt_build_step step = {0};
    GT_ADD_STRINGS(arena, step.arguments, "/bin/sh", "-c",
                   gt_arena_format(arena, "export \"$@\" && %s", script), "sh");
    gt_arena_add_strings(arena, &step.arguments, &l->variables);
    (void)GT_LIST_ADD(arena, step.arguments, NULL);
    return step;
}

/* The command that makes a side's preprocessed text, or the start of it that lacks the thunks. */
static const char *preprocess(const listing *l, unsigned side) {
    gt_arena *arena = l->dir->arena;
    bool is_host = side == GT_HOST_SIDE;
    const char *start = file(l, is_host ? "host.listed" : "listed");
    const char *whole = file(l, is_host ? "cpp4.ii" : "cpp1.ii"), *command = l->commands[side];
    if (l->step->nvcc_goal == GT_NVCC_FROM_LISTED)
        return gt_arena_format(arena, "cat %s %s > %s", start,
                               file(l, is_host ? "host.thunks" : "thunks"), whole);
    const char *output = command;
    for (const char *at = command; (at = strstr(at, " -o \"")); at++)
        output = at;
    return gt_arena_format(arena, "%.*s -o %s -MD -MF %s", (int)(output - command), command,
                           l->step->nvcc_goal == GT_NVCC_TO_LISTED ? start : whole,
                           file(l, is_host ? "host.d" : "device.d"));
}

/* One front end would read the module's id from the other. They make the same one, as
 * device/unit_prelude.h ensures, so each gets a file of its own. */
static const char *with_own_id(const listing *l, const char *command) {
    if (strstr(command, GENERATE_ID))
        return command;
    gt_text text = {0};
    gt_text_format(&text, "%s" GENERATE_ID, command);
    gt_text_replace(&text, file(l, "module_id"), file(l, "second.module_id"));
    return gt_arena_take(l->dir->arena, &text);
}

gt_nvcc_phases *gt_nvcc_phases_plan(gt_build_dir *dir, const gt_build_step *step) {
    gt_arena *arena = dir->arena;
    listing l = {dir, .step = step};
    if (!read_listing(&l))
        return NULL;
    const char *host = preprocess(&l, GT_HOST_SIDE), *device = preprocess(&l, GT_DEVICE_SIDE);
    gt_nvcc_phases phases = {.unfinished = GT_SIDE_COUNT};
    if (step->nvcc_goal != GT_NVCC_TO_LISTED) {
        host = gt_arena_format(arena, "%s && %s", host, with_own_id(&l, l.commands[FRONT_END]));
        device = gt_arena_format(arena, "%s && %s && %s && %s", device,
                                 with_own_id(&l, l.commands[CICC]), l.commands[PTXAS],
                                 l.commands[FATBINARY]);
        /* The specs in host/access_hooks.c edit the assembly, which must then be a file. */
        const char *pipe = strstr(l.commands[HOST_COMPILER], "-specs=") ? "" : " -pipe";
        phases.last = in_shell(&l, gt_arena_format(arena, "cat %s %s > %s.d && %s%s",
                                                   file(&l, "device.d"), file(&l, "host.d"),
                                                   step->output, l.commands[HOST_COMPILER], pipe));
    }
    phases.sides[GT_HOST_SIDE] = in_shell(&l, host);
    phases.sides[GT_DEVICE_SIDE] = in_shell(&l, device);
    return gt_arena_duplicate(arena, &phases, sizeof phases);
}
