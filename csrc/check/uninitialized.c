/* The "uninitialized" and "division-by-zero" checks. They find unset values that the kernel uses,
 * or leaves in an array that goes back to the caller. The result of a division by zero is such a
 * value, with the division as its origin. The interpreter tracks which bits are unset; see
 * sim/shadow. */
#include "check/buffers.h"
#include "check/checker.h"
#include "sim/async/async.h"
#include "sim/shadow/memory_shadow.h"
#include "sim/shadow/origins.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* The checker's state in a region is 64 bits for each 4-byte word, in chunks that are made on
 * demand. From the lowest: a flag for each byte to which this launch has stored unset bits, the op
 * site of the latest such store, and its thread. Blocks are numbered through all the grids. */
enum { BYTE_BITS = 4, SITE_BITS = 20, THREAD_BITS = 10, CHUNK_BYTES = 4096 };

typedef struct {
    const gt_grid *grid;
    uint64_t first_block;
} numbered_grid;

typedef struct {
    gt_checker checker;
    numbered_grid current;
    GT_LIST(numbered_grid) earlier;
    gt_unset_origins origins;
    /* For each origin whose value has been stored in global memory, the first such thread's site.
     */
    const gt_site *stored[GT_MAX_ORIGINS];
    GT_LIST(uint64_t) running; /* the ranks of the blocks that have started but not ended */
    uint64_t ended_blocks;
    bool has_stores;
} unset_checker;

static void start(gt_checker *checker) {
    gt_unset_origins *origins = checker->observer.origins = &((unset_checker *)checker)->origins;
    ((unset_checker *)checker)->current.grid = checker->checks->grid;
    uint32_t kinds = checker->checks->launch->checks;
    origins->tracks_unset = kinds >> GT_FINDING_UNINITIALIZED & 1;
    origins->tracks_division = kinds >> GT_FINDING_DIVISION_BY_ZERO & 1;
}

static void start_grid(gt_observer *observer, gt_grid *grid) {
    unset_checker *c = (unset_checker *)observer;
    if (grid->parent && GT_LIST_ADD(&c->checker.checks->arena, c->earlier, c->current))
        c->current = (numbered_grid){grid, c->ended_blocks};
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    unset_checker *c = (unset_checker *)observer;
    return GT_LIST_ADD(&c->checker.checks->arena, c->running, cta->rank);
}

static void end_block(gt_observer *observer, gt_cta *cta) {
    unset_checker *c = (unset_checker *)observer;
    c->ended_blocks++;
    for (size_t i = c->running.count; i-- > 0;)
        if (c->running.items[i] == cta->rank)
            c->running.items[i] = c->running.items[--c->running.count];
}

static void report_origin(gt_checks *checks, const gt_unset_origin *origin, gt_site site,
                          uint64_t count) {
    static const gt_cause causes[] = {[GT_ORIGIN_DIVISION] = GT_CAUSE_DIVISION_BY_ZERO,
                                      [GT_ORIGIN_BRANCH] = GT_CAUSE_UNSET_BRANCH,
                                      [GT_ORIGIN_VARIABLE] = GT_CAUSE_UNSET_VARIABLE};
    gt_fault fault = {.cause = causes[origin->kind], .site = site, .count = count};
    snprintf(fault.detail, sizeof fault.detail, "%s", origin->name ? origin->name : "");
    gt_findings_add(&checks->findings, &fault);
}

static gt_status prepare_buffers(gt_checker *checker, gt_error *error) {
    const gt_checks *checks = checker->checks;
    for (size_t i = 0; i < checks->launch->buffer_count; i++)
        if (checks->launch->buffers[i].is_output && checker->observer.origins->tracks_unset &&
            !gt_shadow_make(checks->memory, checks->regions[i], true))
            return gt_address_space_out_of_memory(checks->memory, GT_SHADOW_PURPOSE, error);
    return GT_OK;
}

/* A call has no op site, and the `record` of a warp sync or a barrier belongs to the sync check. */
static void report_use(gt_checks *checks, gt_warp *warp, const gt_op *op, gt_mask lanes,
                       gt_cause cause) {
    bool has_op_site = op->kind == GT_OP_EFFECT || op->kind == GT_OP_BRANCH;
    gt_op_site *op_site =
        has_op_site ? gt_call_paths_op_site(&checks->call_paths, warp->frame, op) : NULL;
    if (op_site && gt_findings_repeat(op_site->record, lanes))
        return;
    gt_fault fault = {
        .cause = cause, .site = gt_warp_site(warp, op, lanes), .count = __builtin_popcount(lanes)};
    if (cause == GT_CAUSE_UNSET_VARIABLE)
        snprintf(fault.detail, sizeof fault.detail, "%s", op->text);
    struct gt_finding_record *record = gt_findings_add(&checks->findings, &fault);
    if (op_site)
        op_site->record = record;
}

static void use_unset(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes,
                      const gt_unset_origin *origin) {
    gt_checks *checks = ((gt_checker *)observer)->checks;
    if (origin) {
        report_origin(checks, origin, gt_origins_locate(origin, warp, lanes),
                      (unsigned)__builtin_popcount(lanes));
        return;
    }
    gt_cause cause = GT_CAUSE_UNSET_BRANCH;
    if (op->memop.mode || op->kind == GT_OP_CALL || op->flow == GT_FLOW_LIST)
        cause = GT_CAUSE_UNSET_ADDRESS;
    else if (op->kind == GT_OP_EFFECT && op->original->a == GT_NO_REGISTER)
        cause = GT_CAUSE_UNSET_VARIABLE;
    report_use(checks, warp, op, lanes, cause);
}

/* Notes the origins of what the lanes have stored. Returns the lanes that have none to blame. */
static gt_mask store_origins(unset_checker *c, gt_warp *warp, const gt_access *access,
                             gt_mask lanes, bool *has_tags) {
    gt_checks *checks = c->checker.checks;
    GT_EACH_ACTIVE (lane, c->origins.count ? lanes : 0) {
        uint64_t shadow = 0;
        uint8_t tag = GT_NO_TAG;
        memcpy(&shadow, access->region->unset + access->origin + access->offsets[lane],
               access->op->memop.size);
        gt_origins_untag(&c->origins, shadow, &tag);
        *has_tags |= tag != GT_NO_TAG;
        const gt_unset_origin *origin = gt_origins_blame(&c->origins, tag);
        if (!origin)
            continue;
        lanes &= ~(1u << lane);
        gt_site site = gt_origins_locate(origin, warp, 1u << lane);
        if (access->region->kind == GT_REGION_SYSTEM)
            report_origin(checks, origin, site, 1);
        else if (!c->stored[origin - c->origins.items])
            c->stored[origin - c->origins.items] =
                gt_arena_duplicate(&checks->arena, &site, sizeof site);
    }
    return lanes;
}

static uint64_t **chunks_of(const unset_checker *c, const gt_region *region) {
    return region->observer_state[c->checker.observer.slot];
}

/* The state of the word that has this byte. NULL if memory ran out. */
static uint64_t *make_word(unset_checker *c, gt_region *region, uint64_t byte) {
    gt_checks *checks = c->checker.checks;
    uint64_t **chunks = chunks_of(c, region);
    if (!chunks && !(chunks = region->observer_state[c->checker.observer.slot] = gt_arena_allocate(
                         &checks->arena, (region->size / CHUNK_BYTES + 1) * sizeof *chunks)))
        return NULL;
    c->has_stores = true;
    uint64_t **chunk = &chunks[byte / CHUNK_BYTES];
    size_t size = (MIN(region->size + 3, CHUNK_BYTES) / 4) * sizeof **chunk;
    if (!*chunk && gt_memory_budget_take(&checks->memory->budget, size))
        *chunk = gt_arena_allocate(&checks->arena, size);
    return *chunk ? &(*chunk)[byte % CHUNK_BYTES / 4] : NULL;
}

/* The only other stores to the backend's own memory are those of printf. */
static void store_unset(gt_observer *observer, gt_warp *warp, const gt_access *access,
                        gt_mask lanes) {
    unset_checker *c = (unset_checker *)observer;
    gt_checks *checks = c->checker.checks;
    gt_region *region = access->region;
    if (region->kind == GT_REGION_SHARED || region->is_parameter_buffer)
        return;
    bool has_tags = false, is_result = region->buffers || region->kind == GT_REGION_VARIABLE;
    gt_mask plain = store_origins(c, warp, access, lanes, &has_tags);
    if (region->kind == GT_REGION_SYSTEM && plain && c->origins.tracks_unset)
        report_use(checks, warp, access->op, plain, GT_CAUSE_UNSET_PRINTED);
    if (!has_tags && !(is_result && c->origins.tracks_unset))
        return;
    const gt_op_site *op_site = gt_call_paths_op_site(&checks->call_paths, warp->frame, access->op);
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t block = c->current.first_block + warp->cta->rank;
        uint64_t thread =
            block << THREAD_BITS |
            (warp->number * GT_LANES + gt_first_lane(gt_access_makers(access, 1u << lane)));
        uint64_t start = access->origin + access->offsets[lane];
        for (uint64_t byte = start; byte < start + access->op->memop.size; byte++) {
            uint64_t *word = make_word(c, region, byte);
            if (!word || !op_site || op_site->number >> SITE_BITS) {
                gt_warp_fail(warp, access->op, lanes, GT_FAULT_MEMORY, GT_SHADOW_PURPOSE);
                return;
            }
            *word = (thread << SITE_BITS | op_site->number) << BYTE_BITS |
                    (*word & ((1u << BYTE_BITS) - 1)) | 1u << byte % 4;
        }
    }
}

/* The first byte from this one on whose chunk has a store, or one that is past the region. */
static uint64_t skip_to_stores(uint64_t *const *chunks, const gt_region *region, uint64_t byte) {
    while (byte < region->size && !chunks[byte / CHUNK_BYTES])
        byte += CHUNK_BYTES - byte % CHUNK_BYTES;
    return byte;
}

/* The state of the word, if the launch stored unset bits in this byte for good; else 0. If the run
 * was stopped, the store's block might yet have overwritten it. So might any other block, if the
 * kernel orders its blocks, or a grid that it launches. */
static uint64_t find_final_store(const unset_checker *c, const gt_region *region, uint64_t byte) {
    const gt_grid *grid = c->checker.checks->grid;
    const uint64_t *chunk = chunks_of(c, region)[byte / CHUNK_BYTES];
    uint64_t word = chunk ? chunk[byte % CHUNK_BYTES / 4] : 0;
    if (!(word >> byte % 4 & 1) || c->checker.checks->is_cut_short ||
        (grid->code->synchronises_through_memory && c->ended_blocks < gt_grid_block_count(grid)))
        return 0;
    GT_EACH_ITEM (const uint64_t, rank, c->running)
        if (word >> (BYTE_BITS + SITE_BITS + THREAD_BITS) ==
            (*rank & UINT64_MAX >> (BYTE_BITS + SITE_BITS + THREAD_BITS)))
            return 0;
    return word;
}

/* Takes a region's tags out, since they mean nothing to a later launch, and counts the elements
 * that are to be reported. Those then count as set. */
static void remove_tags(const unset_checker *c, gt_region *region, uint64_t *counts) {
    uint64_t size = region->element_size ? region->element_size : 4, latest = UINT64_MAX;
    if (region->buffers)
        size = c->checker.checks->launch->buffers[*region->buffers->indices.items].element_size;
    uint64_t *const *chunks = chunks_of(c, region);
    for (uint64_t byte = 0; (byte = skip_to_stores(chunks, region, byte)) < region->size; byte++) {
        const gt_unset_origin *origin = gt_origins_get(&c->origins, (uint8_t)region->unset[byte]);
        if (!origin)
            continue;
        bool is_used = c->stored[origin - c->origins.items] && find_final_store(c, region, byte);
        region->unset[byte] = is_used ? 0 : (char)0xff;
        uint64_t element = size ? byte / size : byte;
        counts[origin - c->origins.items] += is_used && element != latest;
        latest = is_used ? element : latest;
    }
}

/* Steps `region` through those in which this run has noted a store. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_STORED(region, c)                                                                     \
    for (gt_region *region = (c)->has_stores ? (c)->checker.checks->memory->shadowed : NULL;       \
         (region); (region) = (region)->next_shadowed)                                             \
        if (chunks_of(c, region))
// NOLINTEND(bugprone-macro-parentheses)

static void finish(gt_checker *checker) {
    const unset_checker *c = (unset_checker *)checker;
    uint64_t counts[GT_MAX_ORIGINS] = {0};
    EACH_STORED (region, c)
        if (c->origins.count)
            remove_tags(c, region, counts);
    for (unsigned i = 0; i < c->origins.count; i++)
        if (counts[i])
            report_origin(checker->checks, &c->origins.items[i], *c->stored[i], counts[i]);
}

/* The field's first byte that the launch left unset, or -1. A union or a run of bit-fields may have
 * padding anywhere, so it counts only if all of it is unset. */
static int64_t find_unset(const unset_checker *c, const gt_region *region, uint64_t start,
                          gt_span field) {
    int64_t found = -1;
    for (uint64_t byte = start + field.offset + field.size; byte-- > start + field.offset;) {
        if (field.is_opaque && region->unset[byte] != (char)0xff)
            return -1;
        if (region->unset[byte] && find_final_store(c, region, byte))
            found = (int64_t)byte;
    }
    return found;
}

static void report_output(const unset_checker *c, const gt_region *region, int64_t byte) {
    gt_checks *checks = c->checker.checks;
    uint64_t word = find_final_store(c, region, (uint64_t)byte);
    uint64_t thread = word >> (BYTE_BITS + SITE_BITS);
    gt_op_site *op_site =
        gt_call_paths_find(&checks->call_paths, word >> BYTE_BITS & ((1u << SITE_BITS) - 1));
    if (gt_findings_repeat(op_site->record, 1))
        return;
    numbered_grid own = c->current;
    for (size_t i = c->earlier.count; own.first_block > thread >> THREAD_BITS;)
        own = c->earlier.items[--i];
    gt_fault fault = {.cause = GT_CAUSE_UNSET_OUTPUT,
                      .site = gt_op_site_locate(op_site, own.grid,
                                                (thread >> THREAD_BITS) - own.first_block,
                                                thread & ((1u << THREAD_BITS) - 1)),
                      .region = region,
                      .is_write = true,
                      .first = byte,
                      .last = byte,
                      .count = 1};
    op_site->record = gt_findings_add(&checks->findings, &fault);
}

/* An array within a region. */
typedef struct {
    uint64_t start, end, element_size;
    const gt_span *fields;
    size_t field_count;
} elements;

static void check_elements(const unset_checker *c, const gt_region *region, elements e) {
    for (uint64_t start = e.start;; start += e.element_size) {
        uint64_t gap = skip_to_stores(chunks_of(c, region), region, start) - start;
        if ((start += gap - gap % e.element_size) + e.element_size > e.end)
            return;
        int64_t byte = -1;
        for (size_t field = 0; byte < 0 && field < e.field_count; field++)
            byte = find_unset(c, region, start, e.fields[field]);
        if (byte >= 0)
            report_output(c, region, byte);
    }
}

/* The fields of a `__device__` variable are not known here, so an element counts as a whole.
 * An array of bytes may hold structs and their padding. */
static void check_outputs(gt_checker *checker, const char *window, gt_report *report) {
    (void)report;
    const unset_checker *c = (unset_checker *)checker;
    const gt_checks *checks = checker->checks;
    for (size_t i = 0; c->origins.tracks_unset && i < checks->launch->argument_count; i++) {
        const gt_buffer *buffer = &checks->launch->buffers[i];
        if (!chunks_of(c, checks->regions[i]) || buffer->is_const || !buffer->element_size)
            continue;
        gt_span whole;
        elements e = {gt_buffers_start(buffer), gt_buffers_start(buffer) + buffer->size,
                      .element_size = buffer->element_size};
        e.fields = gt_buffer_fields(buffer, window, &whole, &e.field_count);
        check_elements(c, checks->regions[i], e);
    }
    EACH_STORED (region, c) {
        gt_span whole = {.size = (uint32_t)region->element_size, .is_opaque = true};
        if (c->origins.tracks_unset && region->kind == GT_REGION_VARIABLE && whole.size > 1)
            check_elements(c, region, (elements){0, region->size, whole.size, &whole, 1});
    }
}

static void forget_stores(gt_checker *checker) {
    EACH_STORED (region, (unset_checker *)checker)
        region->observer_state[checker->observer.slot] = NULL;
}

const gt_checker_type gt_uninitialized_checker = {
    .kinds = 1 << GT_FINDING_UNINITIALIZED | 1 << GT_FINDING_DIVISION_BY_ZERO,
    .cores = GT_CORES_SPECULATIVE,
    .size = sizeof(unset_checker),
    .hooks = {.start_grid = start_grid,
              .start_block = start_block,
              .end_block = end_block,
              .use_unset = use_unset,
              .store_unset = store_unset},
    .start = start,
    .prepare_buffers = prepare_buffers,
    .finish = finish,
    .check_outputs = check_outputs,
    .checks_partial_outputs = true,
    .free = forget_stores,
};
