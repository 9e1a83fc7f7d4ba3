#include "builder/nvcc.h"

#include "backend/image.h"
#include "base/file.h"
#include "builder/declaration_marks.h"
#include "builder/error_names.h"
#include "builder/host/access_hooks.h"
#include "builder/host/libraries.h"
#include "builder/nvcc_phases.h"
#include "builder/unit_cache.h"
#include "builder/unit_symbols.h"
#include "ptx/lexer.h"

#include <string.h>

#define LINKED "gputest-image.cubin"

/* To nvcc, -arch=sm_90a asks for compute_90 as well, which rejects what only sm_90a has. */
const char *gt_nvcc_architecture(gt_build_dir *dir) {
    const char *name = dir->compilation->target.architecture;
    return strpbrk(name, "af") ? gt_nvcc_code(dir)
                               : gt_arena_format(dir->arena, "-arch=sm_%s", name);
}

const char *gt_nvcc_code(gt_build_dir *dir) {
    const gt_target *target = &dir->compilation->target;
    const char *number = target->architecture;
    return gt_arena_format(dir->arena, "-gencode=arch=compute_%s,code=[sm_%s%s%s]", number, number,
                           target->ptx_only ? ",compute_" : "", target->ptx_only ? number : "");
}

const char *gt_nvcc_host_options(gt_build_dir *dir, size_t unit) {
    const char *hooks = gt_access_hooks_options(dir, unit);
    bool has_sections = dir->compilation->snapshot->commands.count; /* for --gc-sections */
    return gt_arena_format(dir->arena, GT_HOST_OPTIONS "%s%s%s",
                           has_sections ? ",-ffunction-sections,-fdata-sections" : "",
                           hooks ? "," : "", hooks ? hooks : "");
}

/* nvcc's warning that it treats `extern __device__ int x;` as a definition. As an error, it makes
 * the attempt fail, and the next one links the device code. */
#define EXTERN_VARIABLE "20044"

static void add_cuda_options(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    if (c->links)
        gt_build_dir_add(dir, "-rdc=true", NULL);
    else if (c->snapshot->units.count > 1 && !gt_compilation_options(c, unit)->is_command)
        gt_build_dir_add(dir, "--diag-error=" EXTERN_VARIABLE, NULL);
    /* NVRTC has printf and assert built in, and a source must work with either compiler. */
    gt_build_dir_add(
        dir, "-Xcompiler=-include,device/unit_prelude.h",
        gt_arena_format(dir->arena, "-DGPUTEST_UNIT=gputest_unit_%s", dir->unit_names.items[unit]),
        "--pre-include=stdio.h,assert.h", NULL);
}

void gt_nvcc_start_tool(gt_build_dir *dir, size_t unit) {
    const gt_options *options = gt_compilation_options(dir->compilation, unit);
    gt_build_dir_start(dir, dir->compilation->toolkit->nvcc_path);
    gt_build_dir_add(dir, "-Wno-deprecated-gpu-targets", NULL);
    gt_build_dir_add_all(dir, &options->common);
    gt_build_dir_add_all(dir, &options->nvcc_only);
    if (options->debug)
        gt_build_dir_add(dir, "-G", NULL);
}

void gt_nvcc_start(gt_build_dir *dir, size_t unit) {
    const gt_options *options = gt_compilation_options(dir->compilation, unit);
    gt_nvcc_start_tool(dir, unit);
    gt_language language = dir->compilation->units.items[unit].language;
    if (language == GT_LANGUAGE_CUDA)
        add_cuda_options(dir, unit);
    else
        gt_build_dir_add(dir, language == GT_LANGUAGE_C ? "-x=c" : "-x=c++", NULL);
    if (gt_build_dir_needs_cpp17(dir, unit))
        gt_build_dir_add(dir, "-std=c++17", "-Xcompiler=-std=gnu++17", NULL);
    if (language == GT_LANGUAGE_C && options->c_standard)
        gt_build_dir_add(dir, "-Xcompiler", options->c_standard, NULL);
    gt_build_dir_add_unit(dir, unit);
    gt_build_dir_add(dir, options->host_optimisation, NULL);
}

/* The option for a step that runs ptxas, or NULL. Relocatable code gets its resources later. */
static const char *ptxas_report(const gt_compilation *c) {
    return c->target.is_interpreted && !c->links ? GT_PTXAS_REPORT : NULL;
}

static void collect_resources(gt_build_dir *dir, const char *output) {
    const char *log = gt_build_dir_log(dir, output);
    if (dir->compilation->target.is_interpreted)
        gt_artifact_add(&dir->result->artifact, GT_PART_RESOURCES, log, strlen(log));
}

gt_status gt_nvcc_link(gt_build_dir *dir, const char *output) {
    gt_build_dir_add(dir, "-dlink",
                     dir->compilation->target.is_interpreted ? GT_NVLINK_REPORT : NULL, NULL);
    gt_build_dir_add_output(dir, output, false);
    GT_TRY(gt_build_dir_run(dir));
    collect_resources(dir, output);
    return GT_OK;
}

/* --keep may put the architecture in a cubin's name. */
static const char *kept_cubin(gt_build_dir *dir, size_t unit) {
    return gt_build_dir_unit(
        dir, unit,
        gt_arena_format(dir->arena, "sm_%s.cubin", dir->compilation->target.architecture));
}

/* With host code the optimised step makes an object, and --keep leaves its PTX and its cubin. */
static void add_optimised_step(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    gt_nvcc_start(dir, unit);
    dir->step->compiles = true;
    if (gt_compilation_has_host(c)) {
        dir->step->nvcc_goal = dir->is_preprocessed ? GT_NVCC_FROM_LISTED : GT_NVCC_TO_OBJECT;
        gt_build_dir_add(dir, gt_nvcc_code(dir), "-c", "--keep", "-Xcompiler",
                         gt_nvcc_host_options(dir, unit), ptxas_report(c), NULL);
        GT_ADD_STRINGS(dir->arena, dir->step->files, gt_build_dir_unit(dir, unit, "ptx"),
                       gt_build_dir_unit(dir, unit, "cubin"), kept_cubin(dir, unit));
    } else {
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-ptx", NULL);
    }
    if (c->has_lines && !gt_compilation_options(c, unit)->debug)
        gt_build_dir_add(dir, "-lineinfo", NULL);
    gt_build_dir_add_output(dir, gt_build_dir_output(dir, unit), true);
}

gt_status gt_nvcc_preprocess(gt_build_dir *dir) {
    add_optimised_step(dir, 0);
    dir->step->nvcc_goal = GT_NVCC_TO_LISTED;
    dir->step->compiles = false;
    dir->step->phases = gt_nvcc_phases_plan(dir, dir->step);
    dir->is_preprocessed = dir->step->phases;
    if (!dir->is_preprocessed)
        gt_build_dir_cancel(dir);
    return gt_build_dir_run(dir);
}

void gt_nvcc_add_steps(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    for (size_t turn = 0; turn < c->cuda_count; turn++) {
        size_t unit = (c->first + turn) % c->cuda_count;
        bool is_debug = gt_compilation_options(c, unit)->debug;
        add_optimised_step(dir, unit);
        gt_nvcc_start(dir, unit);
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-ptx", is_debug ? NULL : "-G", NULL);
        gt_build_dir_add_output(dir, gt_build_dir_unit(dir, unit, "debug.ptx"), false);
        /* A cached unit's arguments must not depend on whether another unit has marks. */
        if ((dir->step->retries_without_last = dir->has_marks || gt_unit_cache_is_used(c)))
            gt_build_dir_add(dir, "--pre-include=" GT_MARKS_HEADER, NULL);
    }
}

/* ptxas mistakes a vprintf that another unit defines for the driver's own, and assumes that it
 * preserves registers that an ordinary function may change. Renaming it avoids that. */
static gt_status rename_vprintf(gt_build_dir *dir, const char *name) {
    GT_TRY(gt_build_dir_read(dir, name));
    gt_text renamed = {0};
    const char *copied = gt_text_string(&dir->contents);
    for (gt_lexer lexer = gt_lexer_start(copied); lexer.token.kind != GT_TOKEN_END;
         gt_lexer_advance(&lexer)) {
        if (gt_lexer_at(&lexer, "vprintf")) {
            gt_text_append(&renamed, copied, (size_t)(lexer.token.start - copied));
            gt_text_add(&renamed, "gputest_");
            copied = lexer.token.start;
        }
    }
    gt_text_add(&renamed, copied);
    return gt_build_dir_write_string(dir, name, gt_arena_take(dir->arena, &renamed));
}

/* ptxas runs even if the driver will compile the PTX, so that errors appear at build time. */
static gt_status assemble(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    for (size_t i = 0; i < c->cuda_count; i++) {
        if (c->links)
            GT_TRY(rename_vprintf(dir, gt_build_dir_unit(dir, i, "ptx")));
        gt_nvcc_start_tool(dir, i);
        dir->step->unit = i;
        dir->step->input = gt_build_dir_unit(dir, i, "ptx");
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-cubin", dir->step->input,
                         c->links ? "-rdc=true" : ptxas_report(c), NULL);
        gt_build_dir_add_output(dir, gt_build_dir_unit(dir, i, "cubin"), false);
    }
    GT_TRY(gt_build_dir_run(dir));
    if (!c->links)
        return GT_OK;
    gt_nvcc_start_tool(dir, 0);
    gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-cubin", NULL);
    for (size_t i = 0; i < c->cuda_count; i++)
        gt_build_dir_add(dir, gt_build_dir_unit(dir, i, "cubin"), NULL);
    return gt_nvcc_link(dir, LINKED);
}

/* Whether relocatable PTX calls the device runtime, as it does to launch kernels. */
static bool needs_device_runtime(const char *ptx) {
    for (const char *at = ptx; (at = strstr(at, ".extern .func")); at++) {
        const char *name = strstr(at, "cuda");
        if (name && name < strchrnul(at, ';'))
            return true;
    }
    return false;
}

/* The file that the driver loads for a unit. */
static const char *code_file(gt_build_dir *dir, size_t unit) {
    const char *named = kept_cubin(dir, unit);
    if (dir->compilation->target.ptx_only)
        return gt_build_dir_unit(dir, unit, "ptx");
    return gt_file_exists(gt_build_dir_path(dir, named)) ? named
                                                         : gt_build_dir_unit(dir, unit, "cubin");
}

/* Makes an image of several sections; see backend/image.h. */
static gt_status collect_sections(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    const gt_text *code = &dir->contents;
    gt_text image = {0};
    gt_status status = GT_OK;
    bool needs_runtime = false;
    for (size_t i = 0; status == GT_OK && i < c->cuda_count; i++) {
        status = gt_build_dir_read(dir, code_file(dir, i));
        gt_image_add(&image, c->links ? GT_SECTION_PTX : GT_SECTION_WHOLE, code->data, code->size);
        needs_runtime |= c->links && needs_device_runtime(gt_text_string(code));
    }
    const char *runtime = needs_runtime ? gt_libraries_find_in_toolkit(dir, "cudadevrt") : NULL;
    if (runtime)
        gt_image_add(&image, GT_SECTION_ARCHIVE, runtime, strlen(runtime));
    gt_image_add(&image, GT_SECTION_END, "", 0);
    gt_artifact_take(&dir->result->artifact, GT_PART_IMAGE, &image);
    return status;
}

/* Device code that is linked with host code needs no image: the library holds it. */
gt_status gt_nvcc_make_image(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    if (!gt_compilation_has_host(c))
        GT_TRY(assemble(dir));
    else if (c->links)
        return GT_OK;
    const char *assembled = gt_compilation_has_host(c) ? "o" : "cubin";
    for (size_t i = 0; !c->links && i < c->cuda_count; i++)
        collect_resources(dir, gt_build_dir_unit(dir, i, assembled));
    if (c->links ? c->target.ptx_only : c->cuda_count > 1)
        return collect_sections(dir);
    return gt_build_dir_collect(dir, c->links ? LINKED : code_file(dir, 0), GT_PART_IMAGE);
}

/* The interpreter needs these for device code that asks for an error's name or description. */
static void add_error_names(gt_build_dir *dir) {
    gt_text *artifact = &dir->result->artifact;
    bool are_needed = false;
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);)
        are_needed |= part.kind == GT_PART_DEBUG_PTX && strstr(part.bytes, "__cudaCDP2GetError");
    const char *rows = are_needed ? gt_error_names_rows(dir) : NULL;
    if (rows)
        gt_artifact_add(artifact, GT_PART_ERROR_NAMES, rows, strlen(rows));
}

gt_status gt_nvcc_collect(gt_build_dir *dir) {
    gt_text *artifact = &dir->result->artifact;
    for (size_t i = 0; i < dir->compilation->cuda_count; i++) {
        const char *debug_ptx = gt_build_dir_unit(dir, i, "debug.ptx");
        const char *warnings = gt_build_dir_log(dir, debug_ptx);
        GT_TRY(gt_build_dir_collect(dir, gt_build_dir_unit(dir, i, "ptx"), GT_PART_PTX));
        GT_TRY(gt_build_dir_collect(dir, debug_ptx, GT_PART_DEBUG_PTX));
        gt_artifact_add(artifact, GT_PART_WARNINGS, warnings, strlen(warnings));
        warnings = gt_build_dir_log(dir, gt_build_dir_output(dir, i));
        gt_artifact_add(artifact, GT_PART_OPTIMISED_WARNINGS, warnings, strlen(warnings));
        gt_build_dir_collect_headers(dir, gt_build_dir_output(dir, i), artifact);
    }
    add_error_names(dir);
    gt_artifact_add(artifact, GT_PART_BY_NVCC, NULL, 0);
    if (dir->compilation->links)
        gt_artifact_add(artifact, GT_PART_LINKED, NULL, 0);
    return gt_nvcc_make_image(dir);
}

gt_status gt_nvcc_build(gt_build_dir *dir) {
    gt_nvcc_add_steps(dir);
    GT_TRY(gt_build_dir_run(dir));
    bool only_symbols = dir->compilation->request->goal == GT_GOAL_SYMBOLS;
    return only_symbols ? gt_unit_symbols_collect(dir) : gt_nvcc_collect(dir);
}
