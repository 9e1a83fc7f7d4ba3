#include "builder/probes.h"

#include "compile/reflect/callables.h"
#include "compile/source/languages.h"

#include <string.h>

#define AT_LABEL "#line 1 \"" GT_PROBE_LABEL "\"\n"
#define PROBE_KERNEL "extern \"C\" __global__ void " GT_PROBE_NAME

static const char *device_probe(const gt_probe *probe, gt_arena *arena) {
    if (probe->kind == GT_PROBE_KERNEL)
        return gt_arena_format(arena,
                               "#include <" GT_PROBE_HEADER ">\n" PROBE_KERNEL
                               "(void** gputest_out) {\n" AT_LABEL "  auto gputest_kernel = (%s);\n"
                               "  *gputest_out = (void*)gputest_kernel;\n"
                               "  gputest_describe(gputest_kernel);\n}\n",
                               probe->expression);
    if (probe->kind == GT_PROBE_FUNCTION)
        return gt_arena_format(
            arena,
            AT_LABEL "%s\n" PROBE_KERNEL "(void** gputest_out) {\n"
                     "  *gputest_out = GPUTEST_KERNEL_FOR(gputest_target, gputest_out);\n}\n",
            probe->expression);
    return gt_arena_format(arena,
                           AT_LABEL "using gputest_type = %s;\n" PROBE_KERNEL
                                    "(gputest_type* gputest_out) {\n"
                                    "  *(char*)gputest_out = (char)sizeof(gputest_type);\n}\n",
                           probe->expression);
}

/* unit_prelude.h says why vprintf is a macro. */
static const char *start_cuda(bool has_console) {
    return has_console ? "#undef vprintf\n#include <" GT_CONSOLE_HEADER ">\n" : "#undef vprintf\n";
}

const char *gt_probes_device_unit(const gt_snapshot *snapshot, const gt_probe *probe, size_t unit,
                                  bool has_console, gt_arena *arena) {
    bool is_probed = probe->kind && probe->unit == unit;
    bool wraps = is_probed && probe->kind == GT_PROBE_FUNCTION;
    return gt_arena_format(arena, "%s%s%s%s", start_cuda(has_console),
                           wraps ? "#include <" GT_WRAPPER_HEADER ">\n" : "",
                           snapshot->units.items[unit].text,
                           is_probed ? device_probe(probe, arena) : "");
}

const char *gt_probes_host_unit(const gt_snapshot *snapshot, const gt_probe *probe, size_t unit,
                                gt_language language, bool has_console, gt_arena *arena) {
    bool is_c = language == GT_LANGUAGE_C;
    bool is_probed = *probe->expression && probe->unit == unit && !is_c;
    const char *text = snapshot->units.items[unit].text;
    /* A .c file with device code keeps the linkage that other files expect of it. */
    if (!is_c && snapshot->units.count > 1 && !snapshot->options.is_all_cuda &&
        gt_language_of_name(snapshot->units.items[unit].label) == GT_LANGUAGE_C)
        text = gt_arena_format(arena, "extern \"C\" {\n%s}\n", text);
    return gt_arena_format(arena, "%s#include <wrappers/%s_wrapper.h>\n%s" AT_LABEL "%s%s",
                           language == GT_LANGUAGE_CUDA ? start_cuda(has_console) : "",
                           is_c ? "c" : "host", text, is_probed ? probe->expression : "",
                           is_probed ? "\nGPUTEST_THUNK(0, gputest_target)\n" : "");
}

static const char *thunk_in_c(const gt_found_function *function, size_t id, gt_arena *arena) {
    const char *types = "", *arguments = "";
    for (size_t i = 0; i < function->parameters.count; i++) {
        const char *declared = function->parameters.items[i];
        arguments = gt_arena_format(arena, "%s%s", arguments, i ? ", " : "");
        if (strpbrk(declared, "*[(")) {
            arguments = gt_arena_format(arena, "%sGPUTEST_POINTER(%zu)", arguments, i);
            continue;
        }
        declared += gt_text_starts_with(declared, " register ") ? strlen(" register") : 0;
        types = gt_arena_format(arena, "%s  typedef%.*s gputest_type_%zu;\n", types,
                                (int)(strrchr(declared, ' ') - declared), declared, i);
        arguments =
            gt_arena_format(arena, "%sGPUTEST_VALUE(%zu, gputest_type_%zu)", arguments, i, i);
    }
    /* The declaration gives an inline function a definition that can be called. */
    return gt_arena_format(arena,
                           "extern __typeof__(%s) %s;\nGPUTEST_PUBLIC void " GT_THUNK_NAME
                           "(gputest_slot* gputest_slots) {\n%s  GPUTEST_CALL(%s(%s))\n}\n",
                           function->name, function->name, id, types, function->name, arguments);
}

const char *gt_probes_thunk(const gt_found_function *function, size_t id, bool is_c,
                            gt_arena *arena) {
    bool is_main = strcmp(function->name, "main") == 0;
    if (!is_c)
        return gt_arena_format(arena, "GPUTEST_THUNK_IF_SOLE(%zu, ::%s)\n", id,
                               is_main ? "gputest_main" : function->name);
    if (!is_main)
        return thunk_in_c(function, id, arena);
    gt_found_function starter = {
        GT_MAIN_IN_C, .parameters = {(const char *[]){" char * words", " int count"}, 2}};
    return gt_arena_format(arena,
                           "int " GT_MAIN_IN_C "(char* gputest_words, int gputest_count) {\n"
                           "  return gputest_main(gputest_words, gputest_count);\n}\n%s",
                           thunk_in_c(&starter, id, arena));
}
