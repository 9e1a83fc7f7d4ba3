#include "builder/nvcc.h"

#include "backend/image.h"
#include "base/file.h"
#include "builder/libraries.h"
#include "ptx/lexer.h"

#include <string.h>

#define LINKED "gputest-image.cubin"

void gt_nvcc_start(gt_workshop *shop) {
    const gt_compilation *c = shop->compilation;
    gt_workshop_start(shop, c->toolkit->nvcc_path);
    gt_workshop_add(shop, "-Wno-deprecated-gpu-targets", NULL);
    gt_workshop_add_all(shop, &c->program->options.common);
    gt_workshop_add_all(shop, &c->program->options.nvcc_only);
    if (c->program->options.debug)
        gt_workshop_add(shop, "-G", NULL);
}

const char *gt_nvcc_architecture(gt_workshop *shop) {
    return gt_arena_format(&shop->arena, "-arch=sm_%s", shop->compilation->target.architecture);
}

const char *gt_nvcc_code(gt_workshop *shop) {
    const gt_target *target = &shop->compilation->target;
    const char *number = target->architecture;
    return gt_arena_format(&shop->arena, "-gencode=arch=compute_%s,code=[sm_%s%s%s]", number,
                           number, target->ptx_only ? ",compute_" : "",
                           target->ptx_only ? number : "");
}

/* nvcc warns with this that it takes `extern __device__ int x;` for a definition. */
#define EXTERN_VARIABLE "20044"

/* NVRTC has printf and assert built in, and a source must not depend on which compiler it gets. */
static void add_cuda_options(gt_workshop *shop, size_t unit) {
    const gt_compilation *c = shop->compilation;
    if (c->links)
        gt_workshop_add(shop, "-rdc=true", NULL);
    else if (c->program->units.count > 1)
        gt_workshop_add(shop, "--diag-error=" EXTERN_VARIABLE, NULL);
    gt_workshop_add(shop, "-Xcompiler=-include,device/unit_prelude.h",
                    gt_arena_format(&shop->arena, "-DGPUTEST_UNIT=gputest_unit_%zu", unit),
                    "--pre-include=stdio.h,assert.h", NULL);
}

void gt_nvcc_read_unit(gt_workshop *shop, size_t unit) {
    const gt_options *options = &shop->compilation->program->options;
    gt_language language = shop->compilation->units.items[unit].language;
    if (language == GT_LANGUAGE_CUDA)
        add_cuda_options(shop, unit);
    else
        gt_workshop_add(shop, language == GT_LANGUAGE_C ? "-x=c" : "-x=c++", NULL);
    if (language == GT_LANGUAGE_C && options->c_standard)
        gt_workshop_add(shop, "-Xcompiler", options->c_standard, NULL);
    gt_workshop_search(shop, unit);
    gt_workshop_add(shop, gt_workshop_unit(shop, unit, "cu"), options->host_optimisation, NULL);
}

static void add_optimised_step(gt_workshop *shop, size_t unit, bool has_host) {
    const gt_compilation *c = shop->compilation;
    gt_nvcc_start(shop);
    if (has_host)
        gt_workshop_add(shop, gt_nvcc_code(shop), "-c", "--keep", "-Xcompiler=" GT_HOST_OPTIONS,
                        NULL);
    else
        gt_workshop_add(shop, gt_nvcc_architecture(shop), "-ptx", NULL);
    if (c->has_lines && !c->program->options.debug)
        gt_workshop_add(shop, "-lineinfo", NULL);
    gt_workshop_add(shop, "-o", gt_workshop_unit(shop, unit, has_host ? "o" : "ptx"), "-MD", "-MF",
                    gt_workshop_unit(shop, unit, "d"), NULL);
    gt_nvcc_read_unit(shop, unit);
}

static size_t unit_in_turn(const gt_workshop *shop, size_t turn) {
    return (turn + shop->compilation->first) % shop->compilation->cuda_count;
}

void gt_nvcc_add_steps(gt_workshop *shop, bool has_host) {
    for (size_t turn = 0; turn < shop->compilation->cuda_count; turn++) {
        size_t unit = unit_in_turn(shop, turn);
        add_optimised_step(shop, unit, has_host);
        gt_nvcc_start(shop);
        gt_workshop_add(shop, gt_nvcc_architecture(shop), "-ptx", "-o",
                        gt_workshop_unit(shop, unit, "debug.ptx"),
                        shop->compilation->program->options.debug ? NULL : "-G", NULL);
        gt_nvcc_read_unit(shop, unit);
    }
}

/* ptxas takes a vprintf that another unit defines for the driver's own, and trusts it to keep
 * registers that an ordinary function may change. Under another name it is an ordinary function. */
static gt_status rename_vprintf(gt_workshop *shop, const char *name, gt_error *error) {
    gt_text ptx = {0}, renamed = {0};
    gt_status status = gt_workshop_read(shop, name, &ptx, error);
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
                                : gt_workshop_write(shop, name, renamed.data, renamed.size, error);
    gt_text_free(&ptx);
    gt_text_free(&renamed);
    return status;
}

/* ptxas runs even if the driver is to compile the PTX, so that its errors come now. */
static gt_status assemble(gt_workshop *shop, gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    for (size_t i = 0; i < c->cuda_count; i++) {
        if (c->links)
            GT_TRY(rename_vprintf(shop, gt_workshop_unit(shop, i, "ptx"), error));
        gt_nvcc_start(shop);
        gt_workshop_blame(shop, i);
        gt_workshop_add(shop, gt_nvcc_architecture(shop), "-cubin", "-o",
                        gt_workshop_unit(shop, i, "cubin"), gt_workshop_unit(shop, i, "ptx"),
                        c->links ? "-rdc=true" : NULL, NULL);
    }
    GT_TRY(gt_workshop_run(shop, log, error));
    if (!c->links)
        return GT_OK;
    gt_nvcc_start(shop);
    gt_workshop_add(shop, gt_nvcc_architecture(shop), "-cubin", "-dlink", "-o", LINKED, NULL);
    for (size_t i = 0; i < c->cuda_count; i++)
        gt_workshop_add(shop, gt_workshop_unit(shop, i, "cubin"), NULL);
    return gt_workshop_run(shop, log, error);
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
static const char *code_file(gt_workshop *shop, size_t unit) {
    const gt_target *target = &shop->compilation->target;
    const char *named = gt_workshop_unit(
        shop, unit, gt_arena_format(&shop->arena, "sm_%s.cubin", target->architecture));
    if (target->ptx_only)
        return gt_workshop_unit(shop, unit, "ptx");
    return gt_file_exists(gt_workshop_path(shop, named)) ? named
                                                         : gt_workshop_unit(shop, unit, "cubin");
}

static gt_status collect_sections(gt_workshop *shop, gt_text *artifact, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    gt_text image = {0};
    gt_status status = GT_OK;
    bool needs_runtime = false;
    for (size_t i = 0; status == GT_OK && i < c->cuda_count; i++) {
        gt_text code = {0};
        status = gt_workshop_read(shop, code_file(shop, i), &code, error);
        gt_image_add(&image, c->links ? GT_SECTION_PTX : GT_SECTION_WHOLE, code.data, code.size);
        needs_runtime |= c->links && needs_device_runtime(gt_text_string(&code));
        image.failed |= code.failed;
        gt_text_free(&code);
    }
    const char *runtime = needs_runtime ? gt_libraries_find_in_toolkit(shop, "cudadevrt") : NULL;
    if (runtime)
        gt_image_add(&image, GT_SECTION_ARCHIVE, runtime, strlen(runtime));
    gt_image_add(&image, GT_SECTION_END, "", 0);
    gt_artifact_add(artifact, GT_PART_IMAGE, image.data, image.size);
    artifact->failed |= image.failed;
    gt_text_free(&image);
    return status;
}

/* Device code that is linked with host code needs no image: the library holds it. */
static gt_status make_image(gt_workshop *shop, bool has_host, gt_text *artifact, gt_text *log,
                            gt_error *error) {
    const gt_compilation *c = shop->compilation;
    if (has_host && c->links)
        return GT_OK;
    if (!has_host)
        GT_TRY(assemble(shop, log, error));
    if (c->links ? c->target.ptx_only : c->cuda_count > 1)
        return collect_sections(shop, artifact, error);
    return gt_workshop_collect(shop, c->links ? LINKED : code_file(shop, 0), GT_PART_IMAGE,
                               artifact, error);
}

gt_status gt_nvcc_collect(gt_workshop *shop, size_t first, bool has_host, gt_text *artifact,
                          gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    for (size_t i = 0; i < c->cuda_count; i++) {
        GT_TRY(gt_workshop_collect(shop, gt_workshop_unit(shop, i, "ptx"), GT_PART_PTX, artifact,
                                   error));
        GT_TRY(gt_workshop_collect(shop, gt_workshop_unit(shop, i, "debug.ptx"), GT_PART_DEBUG_PTX,
                                   artifact, error));
        size_t turn = (i + c->cuda_count - c->first % c->cuda_count) % c->cuda_count;
        const gt_text *warnings = &shop->steps.items[first + 2 * turn + 1]->log;
        gt_artifact_add(artifact, GT_PART_WARNINGS, warnings->data, warnings->size);
        gt_workshop_collect_dependencies(shop, gt_workshop_unit(shop, i, "d"), i, artifact);
    }
    gt_artifact_add(artifact, GT_PART_BY_NVCC, NULL, 0);
    if (c->links)
        gt_artifact_add(artifact, GT_PART_LINKED, NULL, 0);
    GT_TRY(make_image(shop, has_host, artifact, log, error));
    return shop->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_nvcc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                          gt_error *error) {
    gt_workshop shop;
    gt_status status = gt_workshop_open(&shop, compilation, error);
    if (status == GT_OK) {
        gt_nvcc_add_steps(&shop, false);
        status = gt_workshop_run(&shop, log, error);
    }
    if (status == GT_OK)
        status = gt_nvcc_collect(&shop, 0, false, artifact, log, error);
    gt_workshop_close(&shop);
    return status;
}
