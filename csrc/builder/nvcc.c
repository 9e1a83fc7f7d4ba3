#include "builder/nvcc.h"

#include "backend/image.h"
#include "base/file.h"
#include "builder/libraries.h"
#include "ptx/lexer.h"

#include <string.h>

#define LINKED "gputest-image.cubin"

void gt_nvcc_start(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    gt_build_dir_start(dir, c->toolkit->nvcc_path);
    gt_build_dir_add(dir, "-Wno-deprecated-gpu-targets", NULL);
    gt_build_dir_add_all(dir, &c->snapshot->options.common);
    gt_build_dir_add_all(dir, &c->snapshot->options.nvcc_only);
    if (c->snapshot->options.debug)
        gt_build_dir_add(dir, "-G", NULL);
}

const char *gt_nvcc_architecture(gt_build_dir *dir) {
    return gt_arena_format(&dir->arena, "-arch=sm_%s", dir->compilation->target.architecture);
}

const char *gt_nvcc_code(gt_build_dir *dir) {
    const gt_target *target = &dir->compilation->target;
    const char *number = target->architecture;
    return gt_arena_format(&dir->arena, "-gencode=arch=compute_%s,code=[sm_%s%s%s]", number, number,
                           target->ptx_only ? ",compute_" : "", target->ptx_only ? number : "");
}

/* nvcc warns with this that it takes `extern __device__ int x;` for a definition. */
#define EXTERN_VARIABLE "20044"

/* NVRTC has printf and assert built in, and a source must not depend on which compiler it gets. */
static void add_cuda_options(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    if (c->links)
        gt_build_dir_add(dir, "-rdc=true", NULL);
    else if (c->snapshot->units.count > 1)
        gt_build_dir_add(dir, "--diag-error=" EXTERN_VARIABLE, NULL);
    gt_build_dir_add(dir, "-Xcompiler=-include,device/unit_prelude.h",
                     gt_arena_format(&dir->arena, "-DGPUTEST_UNIT=gputest_unit_%zu", unit),
                     "--pre-include=stdio.h,assert.h", NULL);
}

void gt_nvcc_read_unit(gt_build_dir *dir, size_t unit) {
    const gt_options *options = &dir->compilation->snapshot->options;
    gt_language language = dir->compilation->units.items[unit].language;
    if (language == GT_LANGUAGE_CUDA)
        add_cuda_options(dir, unit);
    else
        gt_build_dir_add(dir, language == GT_LANGUAGE_C ? "-x=c" : "-x=c++", NULL);
    if (language == GT_LANGUAGE_C && options->c_standard)
        gt_build_dir_add(dir, "-Xcompiler", options->c_standard, NULL);
    gt_build_dir_add_unit_includes(dir, unit);
    gt_build_dir_add(dir, gt_build_dir_unit(dir, unit, "cu"), options->host_optimisation, NULL);
}

static void add_optimised_step(gt_build_dir *dir, size_t unit, bool has_host) {
    const gt_compilation *c = dir->compilation;
    gt_nvcc_start(dir);
    if (has_host)
        gt_build_dir_add(dir, gt_nvcc_code(dir), "-c", "--keep", "-Xcompiler=" GT_HOST_OPTIONS,
                         NULL);
    else
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-ptx", NULL);
    if (c->has_lines && !c->snapshot->options.debug)
        gt_build_dir_add(dir, "-lineinfo", NULL);
    gt_build_dir_add(dir, "-o", gt_build_dir_unit(dir, unit, has_host ? "o" : "ptx"), "-MD", "-MF",
                     gt_build_dir_unit(dir, unit, "d"), NULL);
    gt_nvcc_read_unit(dir, unit);
}

static size_t nth_unit_to_compile(const gt_build_dir *dir, size_t turn) {
    return (turn + dir->compilation->first) % dir->compilation->cuda_count;
}

void gt_nvcc_add_steps(gt_build_dir *dir, bool has_host) {
    for (size_t turn = 0; turn < dir->compilation->cuda_count; turn++) {
        size_t unit = nth_unit_to_compile(dir, turn);
        add_optimised_step(dir, unit, has_host);
        gt_nvcc_start(dir);
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-ptx", "-o",
                         gt_build_dir_unit(dir, unit, "debug.ptx"),
                         dir->compilation->snapshot->options.debug ? NULL : "-G", NULL);
        gt_nvcc_read_unit(dir, unit);
    }
}

/* ptxas takes a vprintf that another unit defines for the driver's own, and trusts it to keep
 * registers that an ordinary function may change. Under another name it is an ordinary function. */
static gt_status rename_vprintf(gt_build_dir *dir, const char *name, gt_error *error) {
    gt_text ptx = {0}, renamed = {0};
    gt_status status = gt_build_dir_read(dir, name, &ptx, error);
    const char *copied = gt_text_string(&ptx);
    for (gt_lexer lexer = gt_lexer_start(copied); lexer.token.kind != GT_TOKEN_END;
         gt_lexer_advance(&lexer)) {
        if (gt_lexer_at(&lexer, "vprintf")) {
            gt_text_append(&renamed, copied, (size_t)(lexer.token.start - copied));
            gt_text_add(&renamed, "gputest_");
            copied = lexer.token.start;
        }
    }
    gt_text_add(&renamed, copied);
    if (status == GT_OK)
        status = renamed.failed ? GT_FAIL_MEMORY(error)
                                : gt_build_dir_write(dir, name, renamed.data, renamed.size, error);
    gt_text_free(&ptx);
    gt_text_free(&renamed);
    return status;
}

/* ptxas runs even if the driver is to compile the PTX, so that its errors come now. */
static gt_status assemble(gt_build_dir *dir, gt_text *log, gt_error *error) {
    const gt_compilation *c = dir->compilation;
    for (size_t i = 0; i < c->cuda_count; i++) {
        if (c->links)
            GT_TRY(rename_vprintf(dir, gt_build_dir_unit(dir, i, "ptx"), error));
        gt_nvcc_start(dir);
        gt_build_dir_set_unit(dir, i);
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-cubin", "-o",
                         gt_build_dir_unit(dir, i, "cubin"), gt_build_dir_unit(dir, i, "ptx"),
                         c->links ? "-rdc=true" : NULL, NULL);
    }
    GT_TRY(gt_build_dir_run(dir, log, error));
    if (!c->links)
        return GT_OK;
    gt_nvcc_start(dir);
    gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-cubin", "-dlink", "-o", LINKED, NULL);
    for (size_t i = 0; i < c->cuda_count; i++)
        gt_build_dir_add(dir, gt_build_dir_unit(dir, i, "cubin"), NULL);
    return gt_build_dir_run(dir, log, error);
}

/* Whether relocatable PTX calls the runtime, which is to say that it launches kernels. */
static bool needs_device_runtime(const char *ptx) {
    for (const char *at = ptx; (at = strstr(at, ".extern .func")); at++) {
        const char *name = strstr(at, "cuda");
        if (name && name < strchrnul(at, ';'))
            return true;
    }
    return false;
}

/* The file of a unit's code that the driver is given. */
static const char *code_file(gt_build_dir *dir, size_t unit) {
    const gt_target *target = &dir->compilation->target;
    const char *named = gt_build_dir_unit(
        dir, unit, gt_arena_format(&dir->arena, "sm_%s.cubin", target->architecture));
    if (target->ptx_only)
        return gt_build_dir_unit(dir, unit, "ptx");
    return gt_file_exists(gt_build_dir_path(dir, named)) ? named
                                                         : gt_build_dir_unit(dir, unit, "cubin");
}

static gt_status collect_sections(gt_build_dir *dir, gt_text *artifact, gt_error *error) {
    const gt_compilation *c = dir->compilation;
    gt_text image = {0};
    gt_status status = GT_OK;
    bool needs_runtime = false;
    for (size_t i = 0; status == GT_OK && i < c->cuda_count; i++) {
        gt_text code = {0};
        status = gt_build_dir_read(dir, code_file(dir, i), &code, error);
        gt_image_add(&image, c->links ? GT_SECTION_PTX : GT_SECTION_WHOLE, code.data, code.size);
        needs_runtime |= c->links && needs_device_runtime(gt_text_string(&code));
        image.failed |= code.failed;
        gt_text_free(&code);
    }
    const char *runtime = needs_runtime ? gt_libraries_find_in_toolkit(dir, "cudadevrt") : NULL;
    if (runtime)
        gt_image_add(&image, GT_SECTION_ARCHIVE, runtime, strlen(runtime));
    gt_image_add(&image, GT_SECTION_END, "", 0);
    gt_artifact_add(artifact, GT_PART_IMAGE, image.data, image.size);
    artifact->failed |= image.failed;
    gt_text_free(&image);
    return status;
}

/* Device code that is linked with host code needs no image: the library holds it. */
static gt_status make_image(gt_build_dir *dir, bool has_host, gt_text *artifact, gt_text *log,
                            gt_error *error) {
    const gt_compilation *c = dir->compilation;
    if (has_host && c->links)
        return GT_OK;
    if (!has_host)
        GT_TRY(assemble(dir, log, error));
    if (c->links ? c->target.ptx_only : c->cuda_count > 1)
        return collect_sections(dir, artifact, error);
    return gt_build_dir_collect(dir, c->links ? LINKED : code_file(dir, 0), GT_PART_IMAGE, artifact,
                                error);
}

gt_status gt_nvcc_collect(gt_build_dir *dir, size_t first, bool has_host, gt_text *artifact,
                          gt_text *log, gt_error *error) {
    const gt_compilation *c = dir->compilation;
    for (size_t i = 0; i < c->cuda_count; i++) {
        GT_TRY(gt_build_dir_collect(dir, gt_build_dir_unit(dir, i, "ptx"), GT_PART_PTX, artifact,
                                    error));
        GT_TRY(gt_build_dir_collect(dir, gt_build_dir_unit(dir, i, "debug.ptx"), GT_PART_DEBUG_PTX,
                                    artifact, error));
        size_t turn = (i + c->cuda_count - c->first % c->cuda_count) % c->cuda_count;
        const gt_text *warnings = &dir->steps.items[first + 2 * turn + 1]->log;
        gt_artifact_add(artifact, GT_PART_WARNINGS, warnings->data, warnings->size);
        gt_build_dir_collect_dependencies(dir, gt_build_dir_unit(dir, i, "d"), i, artifact);
    }
    gt_artifact_add(artifact, GT_PART_BY_NVCC, NULL, 0);
    if (c->links)
        gt_artifact_add(artifact, GT_PART_LINKED, NULL, 0);
    GT_TRY(make_image(dir, has_host, artifact, log, error));
    return dir->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_nvcc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                          gt_error *error) {
    gt_build_dir dir;
    gt_status status = gt_build_dir_open(&dir, compilation, error);
    if (status == GT_OK) {
        gt_nvcc_add_steps(&dir, false);
        status = gt_build_dir_run(&dir, log, error);
    }
    if (status == GT_OK)
        status = gt_nvcc_collect(&dir, 0, false, artifact, log, error);
    gt_build_dir_close(&dir);
    return status;
}
