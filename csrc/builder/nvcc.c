#include "builder/nvcc.h"

#include "base/file.h"
#include "ptx/lexer.h"

#include <string.h>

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

/* NVRTC has printf and assert built in, and a source must not depend on which compiler it gets. */
void gt_nvcc_read_unit(gt_workshop *shop, size_t unit) {
    if (gt_program_links(shop->compilation->program))
        gt_workshop_add(shop, "-rdc=true", NULL);
    gt_workshop_search(shop, unit);
    gt_workshop_add(shop, "--pre-include=stdio.h,assert.h", gt_workshop_unit(shop, unit, "cu"),
                    NULL);
}

static void add_optimised_step(gt_workshop *shop, size_t unit, bool has_host) {
    const gt_compilation *c = shop->compilation;
    const char *architecture = c->target.architecture;
    gt_nvcc_start(shop);
    if (has_host)
        gt_workshop_add(shop,
                        gt_arena_format(&shop->arena, "-gencode=arch=compute_%s,code=%s_%s",
                                        architecture, c->target.ptx_only ? "compute" : "sm",
                                        architecture),
                        "-c", "--keep", "-Xcompiler=" GT_HOST_OPTIONS,
                        c->program->options.host_optimisation, NULL);
    else
        gt_workshop_add(shop, gt_nvcc_architecture(shop), "-ptx", NULL);
    if (c->target.is_interpreted && !c->program->options.debug)
        gt_workshop_add(shop, "-lineinfo", NULL);
    gt_workshop_add(shop, "-o", gt_workshop_unit(shop, unit, has_host ? "o" : "ptx"), "-MD", "-MF",
                    gt_workshop_unit(shop, unit, "d"), NULL);
    gt_nvcc_read_unit(shop, unit);
}

static size_t unit_in_turn(const gt_workshop *shop, size_t turn) {
    return (turn + shop->compilation->first) % shop->compilation->units.count;
}

void gt_nvcc_add_steps(gt_workshop *shop, bool has_host) {
    for (size_t turn = 0; turn < shop->compilation->units.count; turn++) {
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

/* Device code that is linked with host code needs no image: the library holds it. */
static gt_status make_image(gt_workshop *shop, gt_text *artifact, gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    bool links = gt_program_links(c->program);
    if (links && gt_file_exists(gt_workshop_path(shop, gt_workshop_unit(shop, 0, "o"))))
        return GT_OK;
    const char *kept = gt_workshop_unit(shop, 0, c->target.ptx_only ? "ptx" : "cubin");
    if (!links && gt_file_exists(gt_workshop_path(shop, kept)))
        return gt_workshop_collect(shop, kept, GT_PART_IMAGE, artifact, error);
    gt_nvcc_start(shop);
    gt_workshop_add(shop, gt_nvcc_architecture(shop), "-cubin", "-o", "gputest-image.cubin",
                    links ? "-dlink" : NULL, NULL);
    for (size_t i = 0; i < c->units.count; i++) {
        if (links)
            GT_TRY(rename_vprintf(shop, gt_workshop_unit(shop, i, "ptx"), error));
        gt_workshop_add(shop, gt_workshop_unit(shop, i, "ptx"), NULL);
    }
    GT_TRY(gt_workshop_run(shop, log, error));
    return gt_workshop_collect(shop, "gputest-image.cubin", GT_PART_IMAGE, artifact, error);
}

gt_status gt_nvcc_collect(gt_workshop *shop, size_t first, gt_text *artifact, gt_text *log,
                          gt_error *error) {
    const gt_compilation *c = shop->compilation;
    for (size_t i = 0; i < c->units.count; i++) {
        GT_TRY(gt_workshop_collect(shop, gt_workshop_unit(shop, i, "ptx"), GT_PART_PTX, artifact,
                                   error));
        GT_TRY(gt_workshop_collect(shop, gt_workshop_unit(shop, i, "debug.ptx"), GT_PART_DEBUG_PTX,
                                   artifact, error));
        const gt_text *warnings = &shop->steps.items[first + 2 * i + 1]->log;
        gt_artifact_add(artifact, GT_PART_WARNINGS, warnings->data, warnings->size);
        gt_workshop_collect_dependencies(shop, gt_workshop_unit(shop, i, "d"), artifact);
    }
    gt_artifact_add(artifact, GT_PART_BY_NVCC, NULL, 0);
    GT_TRY(make_image(shop, artifact, log, error));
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
        status = gt_nvcc_collect(&shop, 0, artifact, log, error);
    gt_workshop_close(&shop);
    return status;
}
