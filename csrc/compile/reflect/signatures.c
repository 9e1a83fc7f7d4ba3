#include "compile/reflect/signatures.h"

#include "base/parallel.h"
#include "compile/reflect/callables.h"
#include "compile/reflect/elf.h"
#include "compile/reflect/host_variables.h"
#include "compile/reflect/layout.h"
#include "compile/reflect/members.h"
#include "compile/reflect/ptx_types.h"
#include "compile/reflect/symbol_names.h"
#include "cudart/tensor_map.h"
#include "device/console_record.h"
#include "ptx/symbol_table.h"
#include "wrappers/host_services.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

/* The compilers' output is read in these parts, at the same time if there is much of it. */
enum { DEVICE_ENTRIES, HOST_ENTRIES, SYMBOLS, PART_COUNT };

typedef struct {
    gt_signatures *signatures;
    gt_arena *arena;
    const gt_compiler_output *output;
    struct {
        gt_arena arena;
        gt_error error;
    } parts[PART_COUNT];
    atomic_uint next_part;
    gt_arena scratch; /* with those arenas, it holds all below */
    gt_dwarf host_entries;
    gt_ptx_symbol_table table;
    gt_table entries;    /* key_of a symbol -> gt_dwarf_entry */
    gt_table variables;  /* key_of a symbol -> its index in the signatures */
    gt_table files;      /* key_of a file's number -> its name */
    gt_table identities; /* those given out */
    gt_dwarf wrapped;    /* the functions of the unit that has the wrappers of device code */
    const char *wrapped_ptx;
} reader;

/* Each unit has names of its own. */
static const char *key_of(gt_arena *arena, size_t unit, const char *name) {
    return unit ? gt_arena_format(arena, "%zu:%s", unit, name) : name;
}

static void *look_up(reader *r, const gt_table *table, const gt_ptx_symbol *symbol) {
    return gt_table_get(table, key_of(&r->scratch, symbol->unit, symbol->name));
}

static gt_status index_entries(reader *r, size_t unit, gt_error *error) {
    const char *debug_ptx = r->output->debug_ptx.items[unit];
    gt_arena *arena = &r->parts[DEVICE_ENTRIES].arena;
    gt_dwarf entries;
    GT_TRY(gt_dwarf_read(&entries, arena, debug_ptx, error));
    if (r->output->callables.count && strstr(debug_ptx, GT_PROBE_NAME)) {
        r->wrapped = gt_callables_functions(&entries, arena);
        r->wrapped_ptx = debug_ptx;
    }
    for (size_t i = 0; i < entries.count; i++) {
        gt_dwarf_entry *entry = entries.items[i];
        const char *symbol = entry->symbol;
        if (!symbol && entry->tag == GT_DW_SUBPROGRAM)
            symbol = entry->name;
        if (symbol && !entry->is_declaration)
            gt_table_put(&r->entries, arena, key_of(arena, unit, symbol), entry);
    }
    return GT_OK;
}

/* Two symbols may differ only in the hash that an identity leaves out, so the unit's label is
 * added, and then primes. The unit's position would not do, since it may differ between builds. */
static const char *unique_identity(reader *r, const gt_ptx_symbol *symbol) {
    const gt_strings *labels = &r->output->labels;
    const char *identity = gt_symbol_identity(symbol->name, r->arena);
    if (symbol->unit < labels->count)
        identity = gt_arena_format(r->arena, "%s of %s", identity, labels->items[symbol->unit]);
    while (*identity && gt_table_get(&r->identities, identity))
        identity = gt_arena_format(r->arena, "%s'", identity);
    gt_table_put(&r->identities, &r->scratch, identity, r);
    return identity;
}

/* A symbol with no debug entry is the compiler's own constant data, unless it is a function's
 * static variable, or there is no debug information that would have it. */
static void add_variable(reader *r, const gt_ptx_symbol *symbol) {
    gt_dwarf_entry *entry = look_up(r, &r->entries, symbol);
    bool is_local = strstr(symbol->name, "_ZZ");
    size_t *index = gt_arena_allocate(&r->scratch, sizeof *index);
    bool is_ptx = !entry && !is_local && (r->output->is_ptx || r->output->has_empty_kernels) &&
                  !strchr(symbol->name, '$') && !gt_text_starts_with(symbol->name, "__");
    if ((!entry && !is_local && !is_ptx) || !index ||
        strcmp(symbol->name, GT_CONSOLE_VARIABLE) == 0)
        return;
    gt_variable variable = {.symbol = gt_arena_string(r->arena, symbol->name),
                            .name = gt_symbol_name(symbol->name, r->arena),
                            .identity = unique_identity(r, symbol),
                            .type = is_ptx
                                        ? gt_ptx_types_convert(symbol->variable, r->arena)
                                        : gt_type_from_dwarf(entry ? entry->type : NULL, r->arena),
                            .size = symbol->variable->size,
                            .unit = symbol->unit,
                            .in_constant_memory = symbol->variable->space == GT_SPACE_CONST};
    *index = r->signatures->variables.count;
    r->signatures->has_state |= !variable.type->is_const;
    if (GT_LIST_ADD(r->arena, r->signatures->variables, variable))
        gt_table_put(&r->variables, &r->scratch, key_of(&r->scratch, symbol->unit, symbol->name),
                     index);
}

static void note_reached(reader *r, gt_kernel *kernel, const gt_ptx_symbol *symbol) {
    kernel->prints |= strcmp(symbol->name, GT_CONSOLE_VARIABLE) == 0;
    kernel->fetches |= symbol->fetches;
    kernel->uses_heap |= strcmp(symbol->name, "malloc") == 0 || strcmp(symbol->name, "free") == 0 ||
                         strcmp(symbol->name, "__cudaCDP2Malloc") == 0;
    kernel->synchronises_grid |= symbol->reads_environment;
    const size_t *index = symbol->variable ? look_up(r, &r->variables, symbol) : NULL;
    const gt_type *type = index ? r->signatures->variables.items[*index].type : NULL;
    if (type && !type->is_const) {
        kernel->follows_pointers |=
            gt_type_holds_pointer(type) || (r->output->is_ptx && type->size >= sizeof(void *));
        (void)GT_LIST_ADD(r->arena, kernel->variables, *index);
    }
}

/* A pointer that an earlier kernel stored may lead to any variable. */
static void find_reachable(reader *r, gt_kernel *kernel, gt_ptx_symbol *entry) {
    GT_LIST(gt_ptx_symbol *) reached = {0};
    const void *mark = entry->mark = kernel->symbol;
    (void)GT_LIST_ADD(&r->scratch, reached, entry);
    for (size_t i = 0; i < reached.count; i++) {
        const gt_ptx_symbol *symbol = reached.items[i];
        note_reached(r, kernel, symbol);
        kernel->uses_function_pointers |= symbol->uses_function_pointers;
        for (size_t j = 0; j < symbol->references.count; j++) {
            gt_ptx_symbol *used = symbol->references.items[j];
            if (used->mark != mark && GT_LIST_ADD(&r->scratch, reached, used))
                used->mark = mark;
        }
    }
    for (size_t i = 0; kernel->follows_pointers && i < r->table.symbols.count; i++) {
        const gt_ptx_symbol *symbol = r->table.symbols.items[i];
        if (symbol->mark != mark && symbol->variable && symbol->variable->space == GT_SPACE_GLOBAL)
            note_reached(r, kernel, symbol);
    }
}

static const gt_type *content_of(const gt_type *parameter) {
    return parameter->kind == GT_TYPE_POINTER ? parameter->target : parameter;
}

void gt_signatures_add_parameter(gt_kernel *kernel, const char *name, const gt_type *type,
                                 gputest_passing passing, gt_arena *arena) {
    enum { HOST_ALIGNMENT = GPUTEST_SLOT_ROOM, MAX_BYTES = 1 << 30 };
    type = gt_type_as_shown(type, arena);
    gt_parameter parameter = {gt_arena_string(arena, name ? name : ""), type, .passing = passing};
    const gt_type *content = content_of(type);
    uint64_t size = type->size;
    if (content->is_too_complex) {
        kernel->unusable = gt_arena_format(
            arena,
            "%s cannot be called from Python: the type of its parameter %zu nests more than %d "
            "deep, or has more than %d members. Take a void*, and cast it inside",
            kernel->name, kernel->parameters.count + 1, GT_TYPE_MAX_NESTING, GT_TYPE_MAX_MEMBERS);
    } else if (!gt_layout_is_possible(gt_type_element(content))) {
        kernel->unusable = gt_arena_format(
            arena,
            "%s cannot be called from Python: the struct of its parameter %zu has more than %d "
            "fields and elements. Pass its large arrays by pointers of their own, or take a void*",
            kernel->name, kernel->parameters.count + 1, GT_LAYOUT_MAX_PARTS);
    } else if (size > MAX_BYTES - kernel->parameters_size) {
        kernel->unusable = gt_arena_format(arena,
                                           "%s cannot be called from Python: its parameters take "
                                           "more than 1 GiB. Pass the large ones by pointer",
                                           kernel->name);
    } else {
        parameter.offset = kernel->parameters_size;
        kernel->parameters_size +=
            (uint32_t)(size + (kernel->role == GT_ROLE_HOST ? -size % HOST_ALIGNMENT : 0));
    }
    kernel->follows_pointers |= gt_type_holds_pointer(content);
    (void)GT_LIST_ADD(arena, kernel->parameters, parameter);
}

static bool may_be_unused_map(const gt_ptx_variable *parameter) {
    return !parameter->is_mentioned && parameter->size == GPUTEST_TENSOR_MAP_SIZE &&
           parameter->alignment >= GPUTEST_TENSOR_MAP_ALIGNMENT;
}

/* Whether the parameters that the compiler has not described are just the unused tensor maps. */
static bool lacks_unused_maps(const gt_ptx_function *function, const gt_dwarf_entry *child) {
    size_t count = 0;
    for (; child; child = child->sibling)
        count += child->tag == GT_DW_PARAMETER;
    GT_EACH_ITEM (gt_ptx_variable *const, parameter, function->parameters)
        count += may_be_unused_map(*parameter);
    return count == function->parameters.count;
}

static gt_status read_parameters(reader *r, gt_kernel *kernel, const gt_ptx_symbol *symbol,
                                 gt_dwarf_entry *entry, gt_error *error) {
    gt_dwarf_entry *child = entry ? entry->first_child : NULL;
    static const gt_type map = {GT_TYPE_OPAQUE, "CUtensorMap", "CUtensorMap",
                                GPUTEST_TENSOR_MAP_SIZE, .object = GT_OBJECT_TENSOR_MAP};
    bool lacks_maps = entry && lacks_unused_maps(symbol->function, child);
    for (size_t i = 0; i < symbol->function->parameters.count; i++) {
        if (lacks_maps && may_be_unused_map(symbol->function->parameters.items[i])) {
            gt_signatures_add_parameter(kernel, "", &map, GPUTEST_PASS_PLAIN, r->arena);
            continue;
        }
        while (child && child->tag != GT_DW_PARAMETER)
            child = child->sibling;
        const gt_type *type = gt_type_from_dwarf(child ? child->type : NULL, r->arena);
        if (r->arena->failed)
            return GT_FAIL_MEMORY(error);
        if (!child || type->size != symbol->function->parameters.items[i]->size)
            return GT_FAIL(error, GT_ERROR_UNSUPPORTED,
                           "the compiler did not describe every parameter of the kernel %s. nvcc "
                           "leaves out a __grid_constant__ one that is never used: drop the "
                           "qualifier there",
                           kernel->name);
        gt_signatures_add_parameter(kernel, child->name, type, GPUTEST_PASS_PLAIN, r->arena);
        const gt_type *pointer = gt_type_is_accessor(type) ? type->fields->type : type;
        kernel->needs_probe |= gt_type_element(content_of(pointer))->is_undescribed;
        child = child->sibling;
    }
    return GT_OK;
}

/* These serve only to check a signature against; see gt_build_with_signature. */
static gt_status read_ptx_parameters(reader *r, gt_kernel *kernel, const gt_ptx_function *entry) {
    GT_EACH_ITEM (gt_ptx_variable *const, each, entry->parameters)
        gt_signatures_add_parameter(kernel, NULL, gt_ptx_types_convert(*each, r->arena),
                                    GPUTEST_PASS_PLAIN, r->arena);
    memcpy(kernel->required_block, entry->required_block, sizeof kernel->required_block);
    return GT_OK;
}

static gt_status read_wrapper(reader *r, gt_kernel *kernel, const gt_ptx_symbol *symbol,
                              gt_error *error) {
    kernel->role = GT_ROLE_FUNCTION;
    size_t id = gt_callables_early_id(symbol->name);
    GT_EACH_ITEM (const gt_callable, callable, r->output->callables)
        if (callable->id == id) {
            kernel->name = gt_arena_string(r->arena, callable->name);
            break;
        }
    const gt_dwarf_entry *function =
        (id ? gt_members_describe : gt_callables_describe)(kernel, id, &r->wrapped, r->arena);
    if (function) {
        kernel->file = gt_ptx_file_name(r->wrapped_ptx, function->file, r->arena);
        kernel->line = function->line;
    }
    if (kernel->parameters.count == symbol->function->parameters.count)
        return GT_OK;
    *kernel = (gt_kernel){kernel->symbol, kernel->name, GT_ROLE_FUNCTION, kernel->member_kind,
                          .unit = kernel->unit};
    return GT_FAIL(error, GT_ERROR_UNSUPPORTED,
                   "the compiler did not describe every parameter of %s", kernel->name);
}

/* The file and line tell one header's kernel, compiled in several units, from two different kernels
 * with the same name. */
static void add_location(reader *r, gt_kernel *kernel, const gt_dwarf_entry *entry) {
    const char *key = gt_arena_format(&r->scratch, "%zu:%u", kernel->unit, entry->file);
    kernel->line = entry->line;
    kernel->file = gt_table_get(&r->files, key);
    if (!kernel->file)
        kernel->file =
            gt_ptx_file_name(r->output->debug_ptx.items[kernel->unit], entry->file, r->arena);
    gt_table_put(&r->files, &r->scratch, key, (void *)kernel->file);
}

static gt_status add_kernel(reader *r, gt_ptx_symbol *symbol, gt_error *error) {
    gt_dwarf_entry *entry = look_up(r, &r->entries, symbol);
    const char *arguments = entry && entry->name ? strchrnul(entry->name, '<') : "";
    gt_kernel kernel = {.symbol = gt_arena_string(r->arena, symbol->name),
                        .name = gt_arena_format(
                            r->arena, "%s%s", gt_symbol_name(symbol->name, &r->scratch), arguments),
                        .unit = symbol->unit};
    if (entry && r->output->ptx.count > 1)
        add_location(r, &kernel, entry);
    gt_status status = r->output->is_ptx ? read_ptx_parameters(r, &kernel, symbol->function)
                       : r->wrapped_ptx && gt_text_starts_with(kernel.name, GT_WRAPPER_NAME)
                           ? read_wrapper(r, &kernel, symbol, error)
                           : read_parameters(r, &kernel, symbol, entry, error);
    if (status != GT_OK) {
        /* The source may hold a library's kernels, and one of those must not spoil the rest. */
        kernel.unusable = gt_arena_string(r->arena, error->message);
        kernel.parameters.count = 0;
    }
    find_reachable(r, &kernel, symbol);
    r->signatures->prints |= kernel.prints;
    (void)GT_LIST_ADD(r->arena, r->signatures->kernels, kernel);
    return status == GT_ERROR_MEMORY ? status : GT_OK;
}

static void read_probe(reader *r) {
    const gt_ptx_symbol *probe = gt_ptx_symbol_table_find(&r->table, GT_PROBE_NAME);
    const gt_dwarf_entry *entry = probe ? look_up(r, &r->entries, probe) : NULL;
    if (!entry || !entry->first_child)
        return;
    r->signatures->probed_type = gt_type_from_dwarf(entry->first_child->type, r->arena)->target;
    const gt_ptx_symbol *taken = probe->references.count ? probe->references.items[0] : NULL;
    GT_EACH_ITEM (const gt_kernel, kernel, r->signatures->kernels)
        if (taken && kernel->unit == taken->unit && strcmp(kernel->symbol, taken->name) == 0)
            r->signatures->probed_kernel = kernel;
}

/* Host code may launch any kernel, and copy to any variable. */
static void add_host_functions(reader *r) {
    const gt_compiler_output *output = r->output;
    gt_dwarf entries = r->host_entries;
    gt_kernel common = {
        .role = GT_ROLE_HOST, .prints = r->signatures->prints, .follows_pointers = true};
    GT_EACH_ITEM (const gt_kernel, kernel, r->signatures->kernels)
        common.fetches |= kernel->role == GT_ROLE_KERNEL ? kernel->fetches : 0;
    for (size_t i = 0; i < r->signatures->variables.count; i++)
        if (!r->signatures->variables.items[i].type->is_const)
            (void)GT_LIST_ADD(r->arena, common.variables, i);
    gt_dwarf markers = gt_callables_markers(&entries, &r->scratch);
    GT_EACH_ITEM (const gt_callable, callable, output->callables) {
        size_t id = callable->id;
        gt_kernel function = common;
        function.symbol = gt_arena_format(r->arena, GT_THUNK_NAME, id);
        function.name = gt_arena_string(r->arena, callable->name);
        function.unit = callable->unit;
        bool is_member = strchr(function.name, '\t');
        gt_dwarf own =
            callable->is_listed && !is_member ? gt_callables_unit_of(id, &entries) : entries;
        if (is_member)
            gt_members_describe(&function, id, &markers, r->arena);
        else if (callable->is_c)
            gt_callables_describe_c(&function, &own, r->arena);
        else
            gt_callables_describe(&function, id, &own, r->arena);
        if (function.result.type || function.unusable)
            (void)GT_LIST_ADD(r->arena, r->signatures->kernels, function);
    }
    gt_host_variables_read(r->signatures, output, &entries, r->arena, &r->scratch);
    gt_members_add_support(r->signatures, &common, r->arena);
}

static gt_status read_part(reader *r, unsigned part, gt_error *error) {
    const gt_compiler_output *output = r->output;
    gt_arena *arena = &r->parts[part].arena;
    for (size_t i = 0; part == SYMBOLS && i < output->ptx.count; i++)
        GT_TRY(gt_ptx_symbol_table_add(&r->table, arena, output->ptx.items[i], error));
    for (size_t i = 0; part == DEVICE_ENTRIES && i < output->debug_ptx.count; i++)
        GT_TRY(index_entries(r, i, error));
    if (part == HOST_ENTRIES && output->library) {
        gt_ptx_sections sections = gt_elf_debug_sections(output->library, output->library_size);
        GT_TRY(gt_dwarf_read_sections(&r->host_entries, arena, &sections, error));
    }
    return arena->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

static void read_parts(void *context, unsigned thread) {
    (void)thread;
    reader *r = context;
    for (unsigned part; (part = atomic_fetch_add(&r->next_part, 1)) < PART_COUNT;)
        r->parts[part].error.status = read_part(r, part, &r->parts[part].error);
}

static gt_status read_all(reader *r, gt_error *error) {
    enum { SMALLEST_FOR_THREADS = 1 << 20 };
    GT_EACH_ITEM (const char *, label, r->output->labels)
        (void)GT_LIST_ADD(r->arena, r->signatures->labels, gt_arena_string(r->arena, *label));
    r->table.is_linked = r->output->is_linked;
    bool is_large = r->output->ptx.count && r->output->library_size > SMALLEST_FOR_THREADS;
    gt_parallel_run(is_large ? MIN(PART_COUNT, gt_parallel_cores()) : 1, read_parts, r);
    for (unsigned part = PART_COUNT; part--;)
        if (r->parts[part].error.status != GT_OK)
            return (*error = r->parts[part].error).status;
    for (size_t i = 0; i < r->table.symbols.count; i++) {
        const gt_ptx_symbol *symbol = r->table.symbols.items[i];
        if (symbol->is_defined && symbol->variable)
            add_variable(r, symbol);
    }
    for (size_t i = 0; i < r->table.symbols.count; i++) {
        gt_ptx_symbol *symbol = r->table.symbols.items[i];
        if (symbol->is_defined && symbol->function && symbol->function->is_kernel &&
            !strstr(symbol->name, GT_PROBE_NAME))
            GT_TRY(add_kernel(r, symbol, error));
    }
    if (r->output->library)
        add_host_functions(r);
    read_probe(r);
    return r->scratch.failed || r->arena->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_signatures_read(gt_signatures *signatures, gt_arena *arena,
                             const gt_compiler_output *output, gt_error *error) {
    *signatures = (gt_signatures){0};
    reader r = {.signatures = signatures, .arena = arena, .output = output};
    gt_status status = read_all(&r, error);
    gt_arena_free(&r.scratch);
    for (unsigned part = 0; part < PART_COUNT; part++)
        gt_arena_free(&r.parts[part].arena);
    /* The compilers accepted this PTX, so a syntax error in it is our own failure. */
    return status == GT_ERROR_COMPILE ? (error->status = GT_ERROR_BACKEND) : status;
}

const char *gt_signatures_describe(const gt_kernel *kernel, gt_arena *arena) {
    const char *list = "";
    for (size_t i = 0; i < kernel->parameters.count - kernel->hidden; i++) {
        const gt_parameter *parameter = &kernel->parameters.items[i];
        list = gt_arena_format(arena, "%s%s%s%s%s", list, i ? ", " : "", parameter->type->name,
                               *parameter->name ? " " : "", parameter->name);
    }
    return gt_arena_format(arena, "%s(%s)", kernel->name, list);
}
