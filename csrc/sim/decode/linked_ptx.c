#include "sim/decode/linked_ptx.h"

#include "ptx/debug.h"
#include "ptx/vector_alignment.h"

#include <string.h>

typedef struct {
    gt_package *package;
    gt_flavour flavour;
    gt_ptx_unit *units;
    size_t unit_count;
    GT_LIST(gt_ptx_variable *) fresh; /* those that this build was the first to define */
    gt_error *error;
} linker;

/* In a whole program, -G makes public what the optimised build keeps private. */
static const char *key_of(const linker *l, size_t unit, const char *name, bool is_public) {
    return (is_public && l->package->is_relocatable) || l->unit_count == 1
               ? name
               : gt_arena_format(&l->package->arena, "%zu:%s", unit, name);
}

static gt_status link_function(linker *l, size_t unit, gt_ptx_function *function) {
    gt_package *package = l->package;
    const char *key = key_of(l, unit, function->name, function->is_public);
    gt_callee *callee = gt_table_find(&package->callees_by_key, key, strlen(key));
    if (!callee) {
        callee = gt_arena_allocate(&package->arena, sizeof *callee);
        if (!callee || !GT_LIST_ADD(&package->arena, package->callees, callee) ||
            !gt_table_put(&package->callees_by_key, &package->arena, key, callee))
            return GT_FAIL_MEMORY(l->error);
        callee->number = package->callees.count - 1;
    }
    gt_ptx_function *body = function->alias && !function->is_defined ? function->alias : function;
    gt_ptx_function **chosen = &callee->definitions[l->flavour];
    if (body->is_defined && (!*chosen || ((*chosen)->is_weak && !body->is_weak)))
        *chosen = body;
    callee->is_pointed_at |= function->is_pointed_at;
    function->linked = callee;
    return GT_OK;
}

/* The compiler numbers its own data, such as $str$1, afresh in each build. */
static bool is_same(const gt_ptx_variable *a, const gt_ptx_variable *b) {
    return !strchr(a->name, '$') && !gt_text_starts_with(a->name, "__unnamed") &&
           a->size == b->size && a->initial_size == b->initial_size &&
           (a->initial_size == 0 || memcmp(a->initial, b->initial, a->initial_size) == 0);
}

static gt_status define_variable(linker *l, size_t unit, gt_ptx_variable *variable) {
    gt_package *package = l->package;
    const char *key = key_of(l, unit, variable->name, variable->is_public);
    const gt_ptx_variable *known = gt_table_find(&package->variables_by_key, key, strlen(key));
    if (known && known->address && is_same(known, variable)) {
        variable->address = known->address;
        gt_memory_find(package->memory, known->address)->element_size = variable->element_size;
        return GT_OK;
    }
    gt_region *region;
    GT_TRY(gt_memory_allocate(package->memory,
                              variable->space == GT_SPACE_CONST ? GT_REGION_CONSTANT
                                                                : GT_REGION_VARIABLE,
                              variable->size, true, &region, l->error));
    if (!GT_LIST_ADD(&package->arena, package->variables, region)) {
        gt_memory_free(package->memory, region);
        return GT_FAIL_MEMORY(l->error);
    }
    region->symbol = variable->name;
    region->element_size = variable->element_size;
    variable->address = region->address;
    if (variable->initial_size)
        memcpy(region->host, variable->initial, variable->initial_size);
    gt_table_put(&package->variables_by_key, &package->arena, key, variable);
    (void)GT_LIST_ADD(&package->arena, l->fresh, variable);
    return GT_OK;
}

static void relocate(const gt_package *package, const gt_ptx_variable *variable) {
    char *bytes = gt_memory_bytes(package->memory, variable->address, variable->size);
    for (size_t i = 0; i < variable->relocations.count; i++) {
        const gt_ptx_relocation *r = &variable->relocations.items[i];
        uint64_t address = r->addend + (r->variable ? r->variable->address
                                                    : gt_package_address_of(package, r->function));
        address >>= 8 * r->first;
        memcpy(bytes + r->offset, &address, r->size);
    }
}

static gt_status link_unit(linker *l, size_t index) {
    gt_package *package = l->package;
    gt_ptx_unit *unit = &l->units[index];
    const char *text = package->texts[l->flavour].items[index];
    GT_TRY(gt_ptx_parse(unit, &package->arena, text, l->error));
    if (l->flavour == GT_DEBUG) {
        GT_TRY(gt_ptx_add_debug_information(unit, &package->arena, text, l->error));
        GT_TRY(gt_ptx_restore_alignments(unit, &package->units[GT_OPTIMISED][index], l->error));
    }
    for (size_t i = 0; i < unit->functions.count; i++)
        GT_TRY(link_function(l, index, unit->functions.items[i]));
    for (size_t i = 0; i < unit->variables.count; i++) {
        gt_ptx_variable *variable = unit->variables.items[i];
        if (variable->is_defined && variable->space != GT_SPACE_SHARED)
            GT_TRY(define_variable(l, index, variable));
    }
    return GT_OK;
}

static void resolve_external_variables(const linker *l, const gt_ptx_unit *unit) {
    for (size_t i = 0; i < unit->variables.count; i++) {
        gt_ptx_variable *variable = unit->variables.items[i];
        const gt_ptx_variable *defined =
            gt_table_find(&l->package->variables_by_key, variable->name, strlen(variable->name));
        if (!variable->is_defined && defined)
            variable->address = defined->address;
    }
}

/* Leaves nothing of a failed attempt for the next one to find. */
static void forget(const linker *l) {
    for (size_t i = 0; i < l->package->callees.count; i++)
        l->package->callees.items[i]->definitions[l->flavour] = NULL;
    for (size_t i = 0; i < l->fresh.count; i++)
        l->fresh.items[i]->address = 0;
}

gt_status gt_package_link(gt_package *package, gt_flavour flavour, gt_error *error) {
    if (package->units[flavour])
        return GT_OK;
    size_t count = package->texts[flavour].count;
    if (count != package->texts[GT_OPTIMISED].count)
        return GT_FAIL(error, GT_ERROR_BACKEND, "the source's two builds have different units");
    linker l = {package, flavour, gt_arena_allocate(&package->arena, count * sizeof *l.units),
                count, .error = error};
    if (!l.units)
        return GT_FAIL_MEMORY(error);
    if (!package->code.address) {
        package->code.kind = GT_REGION_SYSTEM;
        GT_TRY(gt_memory_map(package->memory, &package->code, error));
    }
    gt_status status = GT_OK;
    for (size_t i = 0; status == GT_OK && i < count; i++)
        status = link_unit(&l, i);
    if (status != GT_OK || package->arena.failed) {
        forget(&l);
        return package->arena.failed ? GT_FAIL_MEMORY(error) : status;
    }
    for (size_t i = 0; i < count; i++)
        resolve_external_variables(&l, &l.units[i]);
    for (size_t i = 0; i < l.fresh.count; i++)
        relocate(package, l.fresh.items[i]);
    package->units[flavour] = l.units;
    return GT_OK;
}

void gt_package_free(gt_package *package) {
    for (size_t i = 0; i < package->variables.count; i++)
        gt_memory_free(package->memory, package->variables.items[i]);
    gt_memory_unmap(package->memory, &package->code);
    gt_arena_free(&package->arena);
}

uint64_t gt_package_address_of(const gt_package *package, const gt_ptx_function *function) {
    return package->code.address +
           ((const gt_callee *)function->linked)->number * GT_FUNCTION_SPACING;
}

gt_ptx_function *gt_package_find_kernel(const gt_package *package, gt_flavour flavour, size_t first,
                                        const char *symbol) {
    for (size_t turn = 0, count = package->texts[flavour].count; turn < count; turn++) {
        const gt_ptx_unit *unit = &package->units[flavour][(first + turn) % count];
        for (size_t i = 0; i < unit->functions.count; i++) {
            const gt_ptx_function *function = unit->functions.items[i];
            if (function->is_kernel && function->is_defined && strcmp(function->name, symbol) == 0)
                return ((const gt_callee *)function->linked)->definitions[flavour];
        }
    }
    return NULL;
}

gt_ptx_variable *gt_package_find_variable(const gt_package *package, gt_flavour flavour,
                                          size_t first, const char *symbol) {
    for (size_t turn = 0, count = package->texts[flavour].count; turn < count; turn++) {
        const gt_ptx_variables *own = &package->units[flavour][(first + turn) % count].variables;
        for (size_t i = 0; i < own->count; i++)
            if (own->items[i]->is_defined && strcmp(own->items[i]->name, symbol) == 0)
                return own->items[i];
    }
    return NULL;
}
