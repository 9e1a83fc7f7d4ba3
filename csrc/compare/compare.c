#include "compare/compare.h"

#include "base/parallel.h"
#include "compare/default_atol.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

enum {
    BLOCK_BYTES = GT_PREFILTER_MAX * sizeof(double),
    VALUES_PER_CHUNK = 1 << 16,     /* what a thread takes at a time */
    VALUES_PER_THREAD = 1 << 18,    /* fewer are not worth waking a thread for */
    VALUES_PER_POLL = 1 << 24,      /* between two calls of `interrupted` */
    VALUES_WORTH_SAMPLING = 1 << 9, /* fewer are as quickly read in full */
    VALUES_SAMPLED_FIRST = 1 << 15, /* below this, atol=0 is tried before a sample */
};

/* What the threads of one comparison share. */
typedef struct {
    const gt_compare_request *request;
    gt_walk actual, expected;
    gt_walk c_order; /* its offsets number the elements as C order does */
    size_t elements, values_per_element;
    size_t block_length, chunk_length; /* in elements */
    atomic_size_t next;                /* the first position that no thread has claimed */
    atomic_bool stop;
    atomic_bool zero_fails, expected_nonzero;
    bool verdict_only, interrupted;
    pthread_mutex_t lock; /* guards `stats` */
    gt_mismatch_stats *stats;
} comparison;

/* One item of one field, for `count` elements from `position` on, side by side in native order. */
typedef struct {
    size_t position, count;
    size_t field_index, item;
    const gt_compare_field *field;
    const char *actual, *expected;
} column;

typedef struct {
    gt_mismatch_stats stats;
    gt_prefilter prefilter;
    size_t prefiltered; /* the index of the field that `prefilter` is set up for */
    uint64_t failed[GT_PREFILTER_MAX / 64]; /* a bit for each element of the block */
    uint16_t candidates[GT_PREFILTER_MAX];
    _Alignas(64) char buffer[2][BLOCK_BYTES];
} thread_state;

static const char ZEROS[BLOCK_BYTES];

/* Judges the i-th pair of a column, and fills `mismatch` if it fails. */
static inline bool passes(const comparison *shared, const column *values, size_t i,
                          gt_mismatch *mismatch) {
    const gt_compare_field *field = values->field;
    const char *actual = values->actual + i * gt_number_types[field->actual.type].size;
    const char *expected = values->expected + i * gt_number_types[field->expected.type].size;
    double plain_a, plain_e;
    if (shared->request->path != GT_PREFILTER_NONE &&
        gt_number_read_plain(field->actual.type, actual, &plain_a) &&
        gt_number_read_plain(field->expected.type, expected, &plain_e) &&
        gt_prefilter_surely_fails(&field->rule, plain_a, plain_e, mismatch))
        return false;
    gt_number a, e;
    gt_number_read(field->actual.type, actual, &a);
    gt_number_read(field->expected.type, expected, &e);
    if (gt_rule_passes(&field->rule, &a, &e))
        return true;
    gt_rule_measure(&field->rule, &a, &e, mismatch);
    return false;
}

static size_t find_candidates(thread_state *self, const column *values) {
    return gt_prefilter_run(&self->prefilter, values->actual, values->expected, values->count,
                            self->candidates);
}

static void compare_column(const comparison *shared, thread_state *self, const column *values) {
    size_t candidates = find_candidates(self, values);
    for (size_t n = 0; n < candidates; n++) {
        size_t i = self->candidates[n];
        gt_mismatch mismatch;
        if (passes(shared, values, i, &mismatch))
            continue;
        size_t element = (size_t)gt_walk_offset(&shared->c_order, values->position + i);
        gt_mismatch_stats_add_value(
            &self->stats, &(gt_value_index){element, values->field_index, values->item}, &mismatch);
        uint64_t bit = UINT64_C(1) << (i % 64);
        if (!(self->failed[i / 64] & bit))
            gt_mismatch_stats_add_element(&self->stats, &shared->request->shape, element);
        self->failed[i / 64] |= bit;
        if (shared->verdict_only)
            return;
    }
}

/* Finds out whether an array of zeros would pass too. The first value nearly always settles it. */
static void try_zeros(comparison *shared, thread_state *self, column values) {
    size_t size = gt_number_types[values.field->expected.type].size;
    if (memcmp(values.expected, ZEROS, values.count * size) == 0)
        return;
    values.actual = ZEROS;
    gt_mismatch unused;
    bool pass = passes(shared, &values, 0, &unused);
    size_t candidates = pass ? find_candidates(self, &values) : 0;
    for (size_t n = 0; pass && n < candidates; n++)
        pass = passes(shared, &values, self->candidates[n], &unused);
    if (!pass) {
        shared->zero_fails = true;
        return;
    }
    /* The bytes are not all zero, but the values may all be -0.0. */
    for (size_t i = 0; i < values.count && !shared->expected_nonzero; i++) {
        gt_number expected;
        gt_number_read(values.field->expected.type, values.expected + i * size, &expected);
        if (expected.real != 0 || expected.imag != 0)
            shared->expected_nonzero = true;
    }
}

static void compare_block(comparison *shared, thread_state *self, size_t position, size_t count) {
    const gt_compare_request *request = shared->request;
    memset(self->failed, 0, sizeof self->failed);
    for (size_t index = 0; index < request->field_count; index++) {
        const gt_compare_field *field = &request->fields[index];
        if (self->prefiltered != index)
            gt_prefilter_init(&self->prefilter, request->path, &field->rule, field->actual.type,
                              field->expected.type);
        self->prefiltered = index;
        column values = {position, count, index, .field = field};
        for (; values.item < field->items; values.item++) {
            values.actual = gt_compare_fetch(&shared->actual, request->actual.data, &field->actual,
                                             values.item, position, count, self->buffer[0]);
            values.expected =
                gt_compare_fetch(&shared->expected, request->expected.data, &field->expected,
                                 values.item, position, count, self->buffer[1]);
            compare_column(shared, self, &values);
            if (!shared->zero_fails)
                try_zeros(shared, self, values);
        }
    }
}

static void work(void *context, unsigned thread) {
    comparison *shared = context;
    const gt_compare_request *request = shared->request;
    fenv_t environment;
    bool must_restore = gt_number_keep_subnormals(&environment);
    thread_state self;
    self.prefiltered = SIZE_MAX;
    gt_mismatch_stats_init(&self.stats);
    bool polls = thread == 0 && request->interrupted;
    size_t since_poll = 0;
    while (!shared->stop) {
        size_t start = atomic_fetch_add(&shared->next, shared->chunk_length);
        if (start >= shared->elements)
            break;
        size_t end = MIN(start + shared->chunk_length, shared->elements);
        for (size_t at = start; at < end && !shared->stop; at += shared->block_length) {
            compare_block(shared, &self, at, MIN(shared->block_length, end - at));
            if (shared->verdict_only && self.stats.values > 0)
                shared->stop = true;
        }
        since_poll += (end - start) * shared->values_per_element;
        if (polls && since_poll >= VALUES_PER_POLL && end < shared->elements) {
            since_poll = 0;
            if (request->interrupted(request->context))
                shared->stop = shared->interrupted = true;
        }
    }
    if (self.stats.values > 0) {
        pthread_mutex_lock(&shared->lock);
        gt_mismatch_stats_merge(shared->stats, &request->shape, &self.stats);
        pthread_mutex_unlock(&shared->lock);
    }
    if (must_restore)
        fesetenv(&environment);
}

static size_t values_per_element(const gt_compare_request *request) {
    size_t values = 0;
    for (size_t i = 0; i < request->field_count; i++)
        values += request->fields[i].items;
    return values;
}

size_t gt_compare_values(const gt_compare_request *request) {
    size_t values = values_per_element(request);
    for (int axis = 0; axis < request->shape.axes; axis++)
        if (__builtin_mul_overflow(values, request->shape.length[axis], &values))
            values = SIZE_MAX;
    return values;
}

static void plan_walks(comparison *shared) {
    const gt_compare_request *request = shared->request;
    const gt_array_shape *shape = &request->shape;
    ptrdiff_t c_strides[GT_WALK_MAX_AXES];
    shared->elements = 1;
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        c_strides[axis] = (ptrdiff_t)shared->elements;
        shared->elements *= shape->length[axis];
    }
    int order[GT_WALK_MAX_AXES];
    gt_walk_choose_order(shape, request->actual.strides, order);
    gt_walk_init(&shared->actual, shape, request->actual.strides, order);
    gt_walk_init(&shared->expected, shape, request->expected.strides, order);
    gt_walk_init(&shared->c_order, shape, c_strides, order);
}

/* The bytes that a value takes in a block, before widening or after. */
static size_t block_width(gt_number_type type) {
    size_t widened = (gt_number_is_complex(type) ? 2 : 1) * sizeof(double);
    return MAX(gt_number_types[type].size, widened);
}

static void plan_blocks(comparison *shared) {
    const gt_compare_request *request = shared->request;
    size_t length = GT_PREFILTER_MAX;
    for (size_t i = 0; i < request->field_count; i++) {
        length = MIN(length, BLOCK_BYTES / block_width(request->fields[i].actual.type));
        length = MIN(length, BLOCK_BYTES / block_width(request->fields[i].expected.type));
    }
    shared->block_length = length;
    shared->values_per_element = values_per_element(request);
    shared->chunk_length = length;
    while (shared->chunk_length * shared->values_per_element < VALUES_PER_CHUNK)
        shared->chunk_length *= 2;
}

static bool is_exact(const gt_compare_request *request) {
    for (size_t i = 0; i < request->field_count; i++) {
        const gt_rule *rule = &request->fields[i].rule;
        if (rule->rtol != 0 || rule->atol != 0 || rule->ulps != 0)
            return false;
    }
    return true;
}

typedef enum { MATCH, NO_MATCH, INTERRUPTED } outcome;

/* One pass over the arrays, with the rules as they stand. */
static outcome run_pass(const gt_compare_request *request, bool verdict_only,
                        gt_compare_result *result) {
    gt_mismatch_stats_init(&result->stats);
    comparison shared; /* too large to clear in a comparison that takes a microsecond */
    shared.request = request;
    shared.stats = &result->stats;
    shared.verdict_only = verdict_only;
    shared.interrupted = false;
    shared.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_init(&shared.next, 0);
    atomic_init(&shared.stop, false);
    atomic_init(&shared.zero_fails, is_exact(request));
    atomic_init(&shared.expected_nonzero, false);
    plan_walks(&shared);
    plan_blocks(&shared);

    size_t threads = gt_compare_values(request) / VALUES_PER_THREAD;
    unsigned cores = threads < 2 ? 1 : gt_parallel_cores();
    gt_parallel_run(MIN(threads, cores), work, &shared);
    if (shared.interrupted)
        return INTERRUPTED;
    result->zero_passes = !shared.stop && !shared.zero_fails && shared.expected_nonzero;
    return result->stats.values == 0 ? MATCH : NO_MATCH;
}

static bool has_open_atol(const gt_compare_request *request) {
    for (size_t i = 0; i < request->field_count; i++)
        if (request->fields[i].rule.atol < request->fields[i].atol_ceiling)
            return true;
    return false;
}

/* Whether the arrays match with the current lower bounds for the default atols. It does not try if
 * every bound has reached its ceiling, since the final pass then does the same work. */
static outcome try_bounds(const gt_compare_request *request, gt_compare_result *result) {
    return has_open_atol(request) ? run_pass(request, true, result) : NO_MATCH;
}

/* Raises each default atol from 0 through two lower bounds to its true value, each slower to find
 * than the one before, and stops as soon as the arrays match. */
static outcome run_with_defaults(const gt_compare_request *request, gt_compare_result *result) {
    size_t values = gt_compare_values(request);
    outcome found = values < VALUES_SAMPLED_FIRST ? try_bounds(request, result) : NO_MATCH;
    if (found == NO_MATCH && values >= VALUES_WORTH_SAMPLING) {
        gt_default_atol_sample(request);
        found = try_bounds(request, result);
    }
    if (found == NO_MATCH && values >= VALUES_WORTH_SAMPLING) {
        if (!gt_default_atol_scan(request, GT_DEFAULT_ATOL_PEAKS))
            return INTERRUPTED;
        found = try_bounds(request, result);
    }
    if (found != NO_MATCH)
        return found;
    if (!gt_default_atol_scan(request, GT_DEFAULT_ATOL_ALL))
        return INTERRUPTED;
    return run_pass(request, request->verdict_only, result);
}

gt_status gt_compare_run(const gt_compare_request *request, gt_compare_result *result,
                         gt_error *error) {
    gt_mismatch_stats_init(&result->stats);
    result->zero_passes = false;
    if (gt_compare_values(request) == 0)
        return GT_OK;
    for (size_t i = 0; i < request->field_count; i++)
        if (request->fields[i].atol_ceiling > 0)
            request->fields[i].rule.atol = 0;
    fenv_t environment;
    bool has_defaults = has_open_atol(request);
    bool must_restore = has_defaults && gt_number_keep_subnormals(&environment);
    outcome found = has_defaults ? run_with_defaults(request, result)
                                 : run_pass(request, request->verdict_only, result);
    if (must_restore)
        fesetenv(&environment);
    if (found == INTERRUPTED)
        return GT_FAIL(error, GT_ERROR_INTERRUPTED, "the comparison was interrupted");
    return GT_OK;
}
