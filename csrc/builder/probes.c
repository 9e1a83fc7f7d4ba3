/* Writes the code that surrounds a user's source: gputest's headers before it, and after it any
 * probe, which makes the compiler resolve a name and describe it in the debug information. */
#include "builder/compiler.h"
#include "builder/host/early_wrappers.h"
#include "compile/reflect/signatures.h"
#include "compile/source/languages.h"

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

/* Linked device code must define the printf console only once. In a host library on a GPU it has no
 * console and prints through the driver: see rename_vprintf in nvcc.c. */
static const char *cuda_preamble(const gt_compilation *c, size_t source) {
    bool has_console = !c->links || (c->units.count == 0 &&
                                     (!gt_compilation_has_host(c) || c->target.is_interpreted));
    const gt_options *options = gt_snapshot_options(c->snapshot, &c->snapshot->units.items[source]);
    /* The project builds this one whole, though it is linked here with others that need it. */
    bool is_whole = c->links && options->is_command && !options->relocatable;
    /* unit_prelude.h says why vprintf is a macro. */
    return gt_arena_format(c->arena, "#undef vprintf\n%s%s",
                           has_console ? "#include <" GT_CONSOLE_HEADER ">\n" : "",
                           is_whole ? "#undef __CUDACC_RDC__\n" : "");
}

static const char *host_unit_text(const gt_compilation *c, size_t source) {
    const gt_probe *probe = &c->request->probe;
    const gt_snapshot_unit *unit = &c->snapshot->units.items[source];
    bool is_c = c->languages[source] == GT_LANGUAGE_C;
    bool is_probed = *probe->expression && probe->unit == source && !is_c;
    const gt_options *options = gt_snapshot_options(c->snapshot, unit);
    const char *text = unit->text;
    /* A .c file that is compiled as CUDA keeps the C linkage that the other files expect. */
    if (!is_c && c->snapshot->units.count > 1 && !options->is_all_cuda && !options->is_command &&
        gt_language_of_name(unit->label) == GT_LANGUAGE_C)
        text = gt_arena_format(c->arena, "extern \"C\" {\n%s}\n", text);
    const char *preamble = c->languages[source] == GT_LANGUAGE_CUDA ? cuda_preamble(c, source) : "";
    if (gt_early_wrappers_are_wanted(c))
        preamble =
            gt_arena_format(c->arena, "%s#include <" GT_EARLY_WRAPPER_HEADER ">\n", preamble);
    if (unit->is_library) /* it may be a program's, whose main must yield to the module's */
        return gt_arena_format(c->arena, "%s#pragma weak main\n%s", preamble, text);
    return gt_arena_format(c->arena, "%s#include <wrappers/%s_wrapper.h>\n%s" AT_LABEL "%s%s",
                           preamble, is_c ? "c" : "host", text, is_probed ? probe->expression : "",
                           is_probed ? "\nGPUTEST_THUNK(0, gputest_target)\n" : "");
}

const char *gt_probes_unit_text(const gt_compilation *c, size_t source) {
    if (gt_compilation_has_host(c))
        return host_unit_text(c, source);
    const gt_probe *probe = &c->request->probe;
    bool is_probed = probe->kind && probe->unit == source;
    bool wraps = is_probed && probe->kind == GT_PROBE_FUNCTION;
    return gt_arena_format(c->arena, "%s%s%s%s", cuda_preamble(c, source),
                           wraps ? "#include <" GT_WRAPPER_HEADER ">\n" : "",
                           c->snapshot->units.items[source].text,
                           is_probed ? device_probe(probe, c->arena) : "");
}
