#include "ptx/debug_unit.h"

#include "ptx/debug.h"
#include "ptx/parser.h"
#include "ptx/vector_alignment.h"

typedef struct gt_ptx_debug_unit {
    gt_ptx_parser parser;
    gt_ptx_debug debug;
    gt_table narrowest;
    size_t described; /* of the unit's variables */
} gt_ptx_debug_unit;

static void describe_new_variables(gt_ptx_debug_unit *own) {
    const gt_ptx_variables *variables = &own->parser.unit->variables;
    for (; own->described < variables->count; own->described++)
        gt_ptx_debug_describe_variable(&own->debug, variables->items[own->described]);
}

gt_status gt_ptx_debug_unit_open(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                 const gt_ptx_unit *optimised, gt_error *error) {
    gt_ptx_debug_unit *own = gt_arena_allocate(arena, sizeof *own);
    if (!own)
        return GT_FAIL_MEMORY(error);
    *unit = (gt_ptx_unit){0};
    own->parser = (gt_ptx_parser){gt_lexer_start(text), GT_PTX_FULL,          unit, arena, error,
                                  .scratch = arena,     .defers_bodies = true};
    GT_TRY(gt_ptx_parse_unit(&own->parser));
    GT_TRY(gt_ptx_debug_read(&own->debug, arena, text, error));
    own->narrowest = gt_ptx_find_narrowest_accesses(optimised, arena);
    describe_new_variables(own);
    GT_EACH_ITEM (gt_ptx_function *const, function, unit->functions)
        (*function)->unread_in = (*function)->is_defined ? own : NULL;
    return arena->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_ptx_debug_unit_read(gt_ptx_function *function, gt_error *error) {
    gt_ptx_debug_unit *own = function->unread_in;
    if (!own)
        return GT_OK;
    own->parser.error = error;
    GT_TRY(gt_ptx_parse_deferred(&own->parser, function));
    describe_new_variables(own);
    GT_TRY(gt_ptx_debug_describe_function(&own->debug, own->parser.unit, function, error));
    gt_ptx_restore_alignments(function, &own->narrowest);
    function->unread_in = NULL;
    return GT_OK;
}
