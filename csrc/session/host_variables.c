#include "session/host_variables.h"

#include <stdio.h>

/* Where a variable's value is, if the worker of that generation still runs. */
typedef struct {
    uint64_t generation;
    const gt_instance *library;
    const gt_host_variable *variable;
} holder;

static gt_status exchange(gt_module *module, const gt_instance *library, gt_error *error) {
    gt_session *session = module->session;
    gt_variable_pair *pairs = (void *)(session->client.channel->shared.window + GT_WINDOW_RESERVED);
    size_t count = 0;
    GT_EACH_ITEM (const gt_host_variable, own, library->build->signatures.host_variables) {
        const holder *from = gt_table_get(&module->host_values, own->identity);
        if (!from || from->generation != session->generation || from->library == library ||
            from->variable->size != own->size)
            continue;
        if (count == (GT_WINDOW_SIZE - GT_WINDOW_RESERVED) / sizeof *pairs)
            return GT_FAIL(error, GT_ERROR_UNSUPPORTED, "two builds share too many host variables");
        pairs[count] = (gt_variable_pair){{from->library->handle, library->handle},
                                          {from->variable->offset, own->offset},
                                          own->size,
                                          own->holds_pointer,
                                          .is_fixed = own->is_fixed};
        snprintf(pairs[count++].name, sizeof pairs->name, "%s", own->name);
    }
    gt_request request = {.kind = GT_REQUEST_EXCHANGE_VARIABLES, .size = count};
    return count ? gt_session_request(session, request, error) : GT_OK;
}

gt_status gt_host_variables_bring(gt_module *module, gt_instance *library, gt_error *error) {
    if (module->latest_library == library && library->has_values)
        return GT_OK;
    GT_TRY(exchange(module, library, error));
    GT_EACH_ITEM (const gt_host_variable, own, library->build->signatures.host_variables) {
        holder *place = gt_table_get(&module->host_values, own->identity);
        if (!place) {
            const char *key = gt_arena_string(&module->arena, own->identity);
            place = gt_arena_allocate(&module->arena, sizeof *place);
            if (!place || !*key || !gt_table_put(&module->host_values, &module->arena, key, place))
                return GT_FAIL_MEMORY(error);
        }
        *place = (holder){module->session->generation, library, own};
    }
    module->latest_library = library;
    module->may_keep_pointers |= library->build->signatures.may_keep_pointers;
    library->has_values = true;
    return GT_OK;
}
