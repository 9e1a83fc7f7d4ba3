/* Builds the user's host code into a library for the worker; host_services.h says what is in it. */
#include "builder/linking.h"
#include "builder/nvcc.h"
#include "builder/wrapper_list.h"

#include <string.h>

static void start_host_compiler(gt_workshop *shop, size_t unit) {
    const gt_options *options = &shop->compilation->program->options;
    bool is_c = shop->compilation->units.items[unit].language == GT_LANGUAGE_C;
    gt_workshop_start(shop, gt_linking_compiler(shop));
    gt_workshop_add(shop, "-x", is_c ? "c" : "c++", options->host_optimisation, NULL);
    gt_workshop_add(shop, is_c ? options->c_standard : NULL, NULL);
    for (size_t i = 0; i < options->common.count; i++)
        if (!is_c || !gt_text_starts_with(options->common.items[i], "--std="))
            gt_workshop_add(shop, options->common.items[i], NULL);
    gt_workshop_add_all(shop, &options->host);
    gt_strings usual = {0};
    gt_options_split(&usual, &shop->arena, GT_HOST_OPTIONS);
    gt_workshop_add_all(shop, &usual);
    gt_workshop_search(shop, unit);
    gt_workshop_add(shop, gt_workshop_unit(shop, unit, "cu"), NULL);
}

/* The step lacks only what it is to make. */
static void start_step(gt_workshop *shop, const gt_hosting *hosting, size_t unit) {
    if (!hosting->has_cuda) {
        start_host_compiler(shop, unit);
        return;
    }
    gt_nvcc_start(shop);
    gt_workshop_add(shop, gt_nvcc_architecture(shop), "-Xcompiler=" GT_HOST_OPTIONS, NULL);
    gt_nvcc_read_unit(shop, unit);
}

/* Of all the units, or of the one that is probed. */
static gt_status list_functions(gt_workshop *shop, const gt_hosting *hosting, gt_roster *roster,
                                gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    const char *only = *hosting->probe->expression ? hosting->probe->name : NULL;
    size_t first = only ? c->first : 0, end = only ? first + 1 : c->units.count;
    for (size_t unit = first; unit < end; unit++) {
        start_step(shop, hosting, unit);
        gt_workshop_add(shop, "-E", "-o", gt_workshop_unit(shop, unit, "listed"), NULL);
    }
    GT_TRY(gt_workshop_run(shop, log, error));
    gt_state state = {.has_libraries =
                          c->program->options.libraries.count || c->program->options.linker.count};
    GT_LIST(gt_listing) listings = {0};
    for (size_t unit = first; unit < end; unit++) {
        gt_text text = {0};
        gt_status status =
            gt_workshop_read(shop, gt_workshop_unit(shop, unit, "listed"), &text, error);
        gt_listing listing =
            gt_listing_read(c->program, gt_text_string(&text), &state, &shop->arena);
        gt_text_free(&text);
        GT_TRY(status);
        (void)GT_LIST_ADD(&shop->arena, listings, listing);
    }
    for (size_t i = 0; i < listings.count; i++)
        gt_roster_add(roster, &listings.items[i], &state, c, first + i, only, &shop->arena);
    return GT_OK;
}

/* They go in a system header, so that the user's warnings do not apply to them. */
static gt_status add_thunks(gt_workshop *shop, const gt_roster *roster, gt_error *error) {
    for (size_t unit = 0; unit < shop->compilation->units.count; unit++) {
        gt_text text = {0};
        gt_text_add(&text, "#pragma GCC system_header\n");
        gt_roster_write(roster, unit, &text, &shop->arena);
        const char *name = gt_workshop_unit(shop, unit, "h");
        const char *thunks = gt_arena_take(&shop->arena, &text);
        const char *whole = gt_arena_format(&shop->arena, "%s#include \"%s\"\n",
                                            shop->compilation->units.items[unit].text, name);
        GT_TRY(gt_workshop_write(shop, name, thunks, strlen(thunks), error));
        GT_TRY(gt_workshop_write(shop, gt_workshop_unit(shop, unit, "cu"), whole, strlen(whole),
                                 error));
    }
    return GT_OK;
}

/* Units in C and C++ go first, since they are quick to fail. */
static gt_status compile_and_link(gt_workshop *shop, const gt_hosting *hosting, gt_text *artifact,
                                  gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++) {
        start_step(shop, hosting, unit);
        gt_workshop_add(shop, "-c", "-o", gt_workshop_unit(shop, unit, "o"), "-MD", "-MF",
                        gt_workshop_unit(shop, unit, "d"), NULL);
    }
    size_t first = shop->steps.count;
    gt_nvcc_add_steps(shop, true);
    gt_linking linking = {shop, hosting->cache, .has_cuda = hosting->has_cuda};
    GT_TRY(gt_linking_prepare(&linking, artifact, error));
    GT_TRY(gt_workshop_run(shop, log, error));
    if (c->cuda_count)
        GT_TRY(gt_nvcc_collect(shop, first, true, artifact, log, error));
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++)
        gt_workshop_collect_dependencies(shop, gt_workshop_unit(shop, unit, "d"), unit, artifact);
    return gt_linking_link(&linking, artifact, log, error);
}

/* A probe is in C++, so a function in C is wrapped as a listed one is. */
static gt_status build(gt_workshop *shop, const gt_hosting *hosting, gt_text *artifact,
                       gt_text *log, gt_error *error) {
    const gt_probe *probe = hosting->probe;
    const gt_compilation *c = shop->compilation;
    if (*probe->expression && c->units.items[c->first].language != GT_LANGUAGE_C) {
        gt_artifact_add_callable(artifact, (gt_callable_header){.unit = (uint32_t)c->first},
                                 probe->name);
        return compile_and_link(shop, hosting, artifact, log, error);
    }
    gt_roster roster = {0};
    GT_TRY(list_functions(shop, hosting, &roster, log, error));
    if (roster.count == 0 && hosting->is_optional)
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED, "there is no host function");
    if (roster.count == 0 && *probe->expression) {
        gt_text_format(log, GT_PROBE_LABEL "(1): error: identifier \"%s\" is undefined",
                       probe->name);
        return GT_FAIL(error, GT_ERROR_COMPILE, "there is no such function");
    }
    gt_status status;
    do {
        gt_text_free(artifact);
        gt_text_free(log);
        GT_TRY(add_thunks(shop, &roster, error));
        gt_roster_record(&roster, artifact);
        status = compile_and_link(shop, hosting, artifact, log, error);
    } while (status == GT_ERROR_COMPILE && !*probe->expression &&
             gt_roster_revise(&roster, gt_text_string(log)));
    return status;
}

gt_status gt_host_compile(const gt_compilation *compilation, gt_hosting *hosting, gt_text *artifact,
                          gt_text *log, gt_error *error) {
    gt_workshop shop;
    gt_status status = gt_workshop_open(&shop, compilation, error);
    if (status == GT_OK)
        status = build(&shop, hosting, artifact, log, error);
    hosting->blamed = status == GT_ERROR_COMPILE && shop.blamed != SIZE_MAX
                          ? compilation->units.items[shop.blamed].source
                          : SIZE_MAX;
    gt_workshop_close(&shop);
    return status;
}
