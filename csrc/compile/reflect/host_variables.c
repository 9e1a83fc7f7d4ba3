#include "compile/reflect/host_variables.h"

#include "base/table.h"
#include "compile/reflect/elf.h"
#include "compile/reflect/symbol_names.h"
#include "compile/source/cpp_lexer.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

/* These have nodes on the heap that point back at them, or the addresses of one library's code. */
static bool is_fixed(const gt_type *type) {
    type = gt_type_element(type);
    for (uint64_t i = 0; type->fields && i < type->count; i++) {
        const gt_field *field = &type->fields[i];
        if (gt_text_starts_with(field->name, "_vptr") || is_fixed(field->type) ||
            gt_cpp_word_is(field->name, " _M_header _M_node _M_before_begin _M_manager "))
            return true;
    }
    return type->is_too_complex;
}

/* The host has a stand-in for each variable of the device. */
static bool is_on_device(const gt_signatures *signatures, const char *name) {
    GT_EACH_ITEM (const gt_variable, variable, signatures->variables)
        if (*name && strcmp(variable->name, name) == 0)
            return true;
    return false;
}

/* NVTX is among them since Thrust and CUB include it. */
static bool is_of_library(const char *symbol) {
    const char *names = "@(_Z*(Z)?(N)?(K)@(St|3cub|6thrust|4cuda|9__gnu_cxx|5nvtx3)|nvtx[A-Z]|"
                        "InitializeInjectionNvtx)*";
    return fnmatch(names, symbol, FNM_EXTMATCH) == 0;
}

static const char *key_of(gt_arena *arena, uint64_t address) {
    return gt_arena_format(arena, "%" PRIx64, address);
}

static void add(gt_signatures *signatures, const gt_elf_variable *symbol, gt_host_variable variable,
                gt_arena *arena) {
    variable.identity =
        gt_arena_format(arena, "%s of %s", gt_symbol_identity(symbol->name, arena), symbol->file);
    variable.offset = symbol->address;
    variable.size = symbol->size;
    (void)GT_LIST_ADD(arena, signatures->host_variables, variable);
}

/* Only the user's own units have debug information. */
void gt_host_variables_read(gt_signatures *signatures, const gt_compiler_output *output,
                            const gt_dwarf *entries, gt_arena *arena, gt_arena *scratch) {
    gt_elf_variables symbols =
        gt_elf_list_variables(output->library, output->library_size, scratch);
    gt_table places = {0}, guards = {0};
    GT_EACH_ITEM (gt_elf_variable, symbol, symbols) {
        gt_table_put(&places, scratch, key_of(scratch, symbol->address), symbol);
        if (gt_text_starts_with(symbol->name, "_ZGV"))
            gt_table_put(&guards, scratch,
                         gt_arena_format(scratch, "_Z%s %s", symbol->name + 4, symbol->file),
                         symbol);
    }
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        const gt_dwarf_entry *declared = entry->origin && !entry->name ? entry->origin : entry;
        if (entry->tag != GT_DW_VARIABLE || !entry->location || !declared->name ||
            gt_text_starts_with(declared->name, "__"))
            continue;
        const char *key = key_of(scratch, entry->location);
        const gt_elf_variable *symbol = gt_table_get(&places, key);
        const gt_type *type = gt_type_from_dwarf(entry->type ? entry->type : declared->type, arena);
        if (!symbol || type->is_const || is_of_library(symbol->name) ||
            is_on_device(signatures, gt_symbol_name(symbol->name, scratch)))
            continue;
        gt_table_put(&places, scratch, key, NULL); /* each unit describes an inline variable */
        bool holds_pointer = gt_type_holds_pointer(type) || type->is_undescribed;
        signatures->may_keep_pointers |= holds_pointer;
        gt_host_variable variable = {gt_arena_string(arena, declared->name),
                                     .holds_pointer = holds_pointer, .is_fixed = is_fixed(type)};
        add(signatures, symbol, variable, arena);
        /* It says whether a function's static variable has been initialised. */
        const gt_elf_variable *guard =
            gt_table_get(&guards, gt_arena_format(scratch, "%s %s", symbol->name, symbol->file));
        if (guard)
            add(signatures, guard, variable, arena);
    }
    GT_EACH_ITEM (const gt_variable, variable, signatures->variables)
        signatures->may_keep_pointers |= gt_type_holds_pointer(variable->type);
}
