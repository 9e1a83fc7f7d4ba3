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

static void add_part(gt_build_dir *dir, gt_symbols_header header, const gt_strings *names) {
    gt_text joined = {0};
    GT_EACH_ITEM (const char *const, name, *names)
        gt_text_format(&joined, "%s ", *name);
    gt_artifact_add_named(&dir->result->artifact, GT_PART_SYMBOLS, &header, sizeof header,
                          gt_arena_take(dir->arena, &joined));
}

static gt_status list_all_units(gt_build_dir *dir, gt_elf_symbol_kinds kinds, gt_strings *names) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++)
        GT_TRY(gt_unit_symbols_list(dir, gt_build_dir_unit(dir, unit, "o"), kinds, names));
    return GT_OK;
}

static gt_table table_of(const gt_strings *names, gt_arena *arena) {
    gt_table table = {0};
    GT_EACH_ITEM (const char *const, name, *names)
        gt_table_put(&table, arena, *name, (void *)*name);
    return table;
}

/* A file that the project does not build as relocatable offers no device code to the others. */
static gt_status collect_unit(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    gt_ptx_unit ptx = {0};
    const gt_options *options = gt_compilation_options(c, unit);
    if (unit < c->cuda_count && c->links && (options->relocatable || !options->is_command)) {
        GT_TRY(gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "ptx")));
        GT_TRY(gt_ptx_parse(&ptx, dir->arena, gt_arena_take(dir->arena, &dir->contents),
                            GT_PTX_OUTLINE, &dir->result->error));
    }
    for (gt_elf_symbol_kinds kind = GT_ELF_USED; kind <= GT_ELF_DEFAULT; kind *= 2) {
        gt_strings names = {0};
        list_device_symbols(&ptx, kind, dir->arena, &names);
        if (gt_compilation_has_host(c))
            GT_TRY(gt_unit_symbols_list(dir, gt_build_dir_unit(dir, unit, "o"), kind, &names));
        add_part(dir, (gt_symbols_header){(uint32_t)c->units.items[unit].source, kind}, &names);
    }
    gt_build_dir_collect_headers(dir, gt_build_dir_output(dir, unit), &dir->result->artifact);
    return GT_OK;
}

gt_status gt_unit_symbols_collect(gt_build_dir *dir) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++)
        GT_TRY(collect_unit(dir, unit));
    return GT_OK;
}

gt_status gt_unit_symbols_note_replaceable(gt_build_dir *dir, const char *library,
                                           const gt_strings *used) {
    gt_strings names = {0}, imports = {0};
    GT_TRY(list_all_units(dir, GT_ELF_DEFAULT, &names));
    GT_TRY(gt_unit_symbols_list(dir, library, GT_ELF_USED, &imports));
    gt_table users = table_of(used, dir->arena);
    GT_EACH_ITEM (const char *const, import, imports) {
        const char *name = gt_table_find(&users, *import, strcspn(*import, "@")); /* its version */
        if (name)
            (void)GT_LIST_ADD(dir->arena, names, name);
    }
    add_part(dir, (gt_symbols_header){0, GT_ELF_DEFAULT}, &names);
    return GT_OK;
}

/* The linker's --wrap changes which name a unit refers to. */
static bool is_referred_to(const gt_table *used, const char *name, gt_arena *arena) {
    return gt_table_get(used, name) ||
           gt_table_get(used, gt_arena_format(arena, "__real_%s", name)) ||
           (gt_text_starts_with(name, "__wrap_") && gt_table_get(used, name + strlen("__wrap_")));
}

gt_status gt_unit_symbols_note_undefined(gt_build_dir *dir, const gt_strings *used) {
    gt_strings defined = {0};
    GT_TRY(list_all_units(dir, GT_ELF_DEFINED, &defined));
    gt_table users = table_of(used, dir->arena), settled = table_of(&defined, dir->arena);
    for (const char *at = gt_text_string(&dir->result->log); *at;) {
        size_t size = 0;
        while (isalnum((unsigned char)at[size]) || at[size] == '_' || at[size] == '$')
            size++;
        /* A word that goes on as a path or a position does is not a symbol. */
        const char *name =
            size && !strchr("./:(", at[size]) ? gt_arena_copy(dir->arena, at, size) : "";
        if (*name && !gt_table_get(&settled, name) && is_referred_to(&users, name, dir->arena)) {
            gt_text_format(&dir->result->undefined, "%s ", name);
            gt_table_put(&settled, dir->arena, name, dir);
        }
        at += size + !size;
    }
    return GT_OK;
}
