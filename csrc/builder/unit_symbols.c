#include "builder/unit_symbols.h"

#include "base/table.h"
#include "ptx/syntax.h"

#include <ctype.h>
#include <string.h>

gt_status gt_unit_symbols_list(gt_build_dir *dir, const char *object, gt_elf_symbol_kinds kinds,
                               gt_strings *names) {
    GT_TRY(gt_build_dir_read(dir, object));
    gt_elf_list_symbols(gt_text_string(&dir->contents), dir->contents.size, kinds, dir->arena,
                        names);
    return GT_OK;
}

static gt_elf_symbol_kinds kind_in_ptx(bool is_defined, bool is_public, bool is_weak) {
    return !is_defined ? GT_ELF_USED : is_weak ? GT_ELF_WEAK : is_public ? GT_ELF_STRONG : 0;
}

static void list_device_symbols(const gt_ptx_unit *ptx, gt_elf_symbol_kinds kind, gt_arena *arena,
                                gt_strings *names) {
    GT_EACH_ITEM (gt_ptx_function *const, f, ptx->functions)
        if (kind_in_ptx((*f)->is_defined, (*f)->is_public, (*f)->is_weak) == kind)
            (void)GT_LIST_ADD(arena, *names, (*f)->name);
    GT_EACH_ITEM (gt_ptx_variable *const, v, ptx->variables)
        if (kind_in_ptx((*v)->is_defined, (*v)->is_public, false) == kind)
            (void)GT_LIST_ADD(arena, *names, (*v)->name);
}

static gt_status collect_unit(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    gt_ptx_unit ptx = {0};
    if (unit < c->cuda_count && c->links) {
        GT_TRY(gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "ptx")));
        GT_TRY(gt_ptx_parse(&ptx, dir->arena, gt_arena_take(dir->arena, &dir->contents),
                            GT_PTX_OUTLINE, &dir->result->error));
    }
    for (gt_elf_symbol_kinds kind = GT_ELF_USED; kind <= GT_ELF_WEAK; kind *= 2) {
        gt_strings names = {0};
        list_device_symbols(&ptx, kind, dir->arena, &names);
        if (gt_compilation_has_host(c))
            GT_TRY(gt_unit_symbols_list(dir, gt_build_dir_unit(dir, unit, "o"), kind, &names));
        gt_text joined = {0};
        GT_EACH_ITEM (const char *const, name, names)
            gt_text_format(&joined, "%s ", *name);
        gt_symbols_header header = {(uint32_t)c->units.items[unit].source, kind};
        gt_artifact_add_named(&dir->result->artifact, GT_PART_SYMBOLS, &header, sizeof header,
                              gt_arena_take(dir->arena, &joined));
    }
    gt_build_dir_collect_headers(dir, gt_build_dir_output(dir, unit), &dir->result->artifact);
    return GT_OK;
}

gt_status gt_unit_symbols_collect(gt_build_dir *dir) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++)
        GT_TRY(collect_unit(dir, unit));
    return GT_OK;
}

gt_status gt_unit_symbols_note_undefined(gt_build_dir *dir, const gt_strings *used) {
    gt_table missing = {0};
    gt_strings defined = {0};
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++)
        GT_TRY(
            gt_unit_symbols_list(dir, gt_build_dir_unit(dir, unit, "o"), GT_ELF_DEFINED, &defined));
    GT_EACH_ITEM (const char *const, name, *used)
        gt_table_put(&missing, dir->arena, *name, (void *)*name);
    GT_EACH_ITEM (const char *const, name, defined)
        gt_table_put(&missing, dir->arena, *name, NULL);
    /* A word that goes on as a path or a position does is not a symbol. */
    for (const char *at = gt_text_string(&dir->result->log); *at;) {
        size_t size = 0;
        while (isalnum((unsigned char)at[size]) || at[size] == '_' || at[size] == '$')
            size++;
        const char *name =
            size && !strchr("./:(", at[size]) ? gt_table_find(&missing, at, size) : NULL;
        if (name) {
            gt_text_format(&dir->result->undefined, "%s ", name);
            gt_table_put(&missing, dir->arena, name, NULL);
        }
        at += size + !size;
    }
    return GT_OK;
}
