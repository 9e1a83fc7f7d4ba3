#include "compare/atol_scan.h"

#include "base/parallel.h"
#include "compare/default_atol.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    WIDEST = 2 * sizeof(long double),
    BLOCK = GT_PREFILTER_MAX / 2, /* elements read at a time */
    MAX_DRAWS = 1024,             /* for a sample, in which zeros do not count */
    ELEMENTS_PER_CHUNK = 1 << 16, /* what a thread takes at a time */
    CHUNKS_PER_THREAD = 2,        /* fewer are not worth waking a thread for */
    CHUNKS_PER_POLL = 1 << 6,     /* between two calls of `interrupted` */
};

/* What the threads that scan one field share. */
typedef struct {
    const gt_compare_request *request;
    const gt_compare_field *field;
    gt_atol_scan_depth depth;
    gt_walk walk;
    size_t elements;
    atomic_size_t next; /* the first position that no thread has claimed */
    atomic_bool interrupted;
    pthread_mutex_t lock; /* guards `histogram` */
    gt_histogram histogram;
} scan;

static gt_rule at_ceiling(const gt_compare_field *field) {
    gt_rule rule = field->rule;
    rule.atol = field->atol_ceiling;
    return rule;
}

/* A random index below `length`, from a linear congruential generator. A fixed stride could keep
 * meeting one column. */
static size_t draw(uint64_t *state, size_t length) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((unsigned __int128)*state * length >> 64);
}

static void sample_field(const gt_compare_request *request, gt_compare_field *field) {
    const gt_compare_storage *storage = &field->expected;
    size_t size = gt_number_types[storage->type].size;
    gt_histogram sample;
    gt_default_atol_init(&sample);
    uint64_t state = 0;
    size_t most = field->items; /* no more than a quarter of the values, after the first round */
    for (int axis = 0; axis < request->shape.axes && most < (size_t)4 * MAX_DRAWS; axis++)
        most *= request->shape.length[axis];
    most = most < (size_t)4 * MAX_DRAWS ? (most + 3) / 4 : MAX_DRAWS;
    for (size_t draws = 0; draws < most && sample.count < GT_DEFAULT_ATOL_SAMPLE;
         draws += GT_DEFAULT_ATOL_SAMPLE) {
        char values[GT_DEFAULT_ATOL_SAMPLE * WIDEST];
        for (size_t i = 0; i < GT_DEFAULT_ATOL_SAMPLE; i++) {
            const char *value = request->expected.data + storage->offset;
            for (int axis = 0; axis < request->shape.axes; axis++)
                value += (ptrdiff_t)draw(&state, request->shape.length[axis]) *
                         request->expected.strides[axis];
            if (field->items > 1)
                value += draw(&state, field->items) * storage->step;
            memcpy(values + i * size, value, size);
        }
        if (storage->swapped)
            gt_number_swap(storage->type, values, GT_DEFAULT_ATOL_SAMPLE);
        gt_default_atol_add(&sample, storage->type, values, GT_DEFAULT_ATOL_SAMPLE);
    }
    gt_rule rule = at_ceiling(field);
    field->rule.atol = gt_default_atol_bound(&sample, &rule);
}

void gt_atol_scan_sample(const gt_compare_request *request) {
    for (size_t i = 0; i < request->field_count; i++)
        if (request->fields[i].atol_ceiling > 0)
            sample_field(request, &request->fields[i]);
}

static const char ZEROS[BLOCK * WIDEST];

/* Adds only the values that are well above the largest one so far, found by prefiltering them
 * against zeros. Any subset of the values gives a lower bound. */
static void add_peaks(const scan *shared, gt_histogram *histogram, const char *values,
                      size_t count) {
    gt_number_type type = shared->field->expected.type;
    gt_rule rule = at_ceiling(shared->field);
    rule = (gt_rule){.atol = 2 * gt_default_atol_peak(histogram, &rule), .format = type};
    gt_prefilter prefilter;
    gt_prefilter_init(&prefilter, shared->request->path, &rule, type, type);
    uint16_t candidates[GT_PREFILTER_MAX];
    size_t found = gt_prefilter_run(&prefilter, ZEROS, values, count, candidates);
    for (size_t i = 0; i < found; i++)
        gt_default_atol_add(histogram, type,
                            values + (size_t)candidates[i] * gt_number_types[type].size, 1);
}

static void add_block(const scan *shared, gt_histogram *histogram, size_t position, size_t count) {
    const gt_compare_storage *storage = &shared->field->expected;
    for (size_t item = 0; item < shared->field->items; item++) {
        char buffer[BLOCK * WIDEST];
        const char *values = gt_compare_fetch(&shared->walk, shared->request->expected.data,
                                              storage, item, position, count, buffer);
        if (memcmp(values, ZEROS, count * gt_number_types[storage->type].size) == 0)
            continue;
        if (shared->depth == GT_ATOL_SCAN_PEAKS)
            add_peaks(shared, histogram, values, count);
        else
            gt_default_atol_add(histogram, storage->type, values, count);
    }
}

static void work(void *context, unsigned thread) {
    scan *shared = context;
    const gt_compare_request *request = shared->request;
    fenv_t environment;
    bool must_restore = gt_number_keep_subnormals(&environment);
    gt_histogram own;
    gt_default_atol_init(&own);
    for (size_t chunks = 1; !shared->interrupted; chunks++) {
        size_t at = atomic_fetch_add(&shared->next, ELEMENTS_PER_CHUNK);
        if (at >= shared->elements)
            break;
        size_t end = MIN(at + ELEMENTS_PER_CHUNK, shared->elements);
        for (; at < end; at += BLOCK)
            add_block(shared, &own, at, MIN(end - at, BLOCK));
        if (thread == 0 && request->interrupted && chunks % CHUNKS_PER_POLL == 0)
            shared->interrupted = request->interrupted(request->context);
    }
    pthread_mutex_lock(&shared->lock);
    gt_default_atol_merge(&shared->histogram, &own);
    pthread_mutex_unlock(&shared->lock);
    if (must_restore)
        fesetenv(&environment);
}

/* Fills the histogram with one field's values. */
static bool scan_field(scan *shared, const gt_compare_field *field) {
    shared->field = field;
    shared->next = 0;
    gt_default_atol_init(&shared->histogram);
    size_t threads = shared->elements / ELEMENTS_PER_CHUNK / CHUNKS_PER_THREAD;
    if (threads > 1 && threads > gt_parallel_cores())
        threads = gt_parallel_cores();
    gt_parallel_run(threads < 2 ? 1 : (unsigned)threads, work, shared);
    return !shared->interrupted;
}

/* An axis that only repeats the values changes no quantile, and is left out. */
static void plan_walk(scan *shared) {
    const gt_compare_request *request = shared->request;
    gt_array_shape shape = request->shape;
    shared->elements = 1;
    for (int axis = 0; axis < shape.axes; axis++) {
        if (request->expected.strides[axis] == 0)
            shape.length[axis] = 1;
        shared->elements *= shape.length[axis];
    }
    int order[GT_WALK_MAX_AXES];
    gt_walk_choose_order(&shape, request->expected.strides, order);
    gt_walk_init(&shared->walk, &shape, request->expected.strides, order);
}

/* The components of a vector share one noise level, since a component may be nothing but noise. */
static bool scan_vector(scan *shared, gt_compare_field *fields, size_t count) {
    bool is_at_ceiling = true;
    for (size_t i = 0; i < count; i++)
        is_at_ceiling &= fields[i].rule.atol >= fields[i].atol_ceiling;
    if (is_at_ceiling)
        return true;
    gt_noise noise = {0};
    for (size_t i = 0; i < count; i++) {
        gt_rule rule = at_ceiling(&fields[i]);
        if (!scan_field(shared, &fields[i]))
            return false;
        gt_default_atol_find_noise(&shared->histogram, &rule, &noise);
    }
    for (size_t i = count; i-- > 0;) { /* the last one's histogram is still there */
        gt_rule rule = at_ceiling(&fields[i]);
        double atol = gt_default_atol_noise_bound(&rule, &noise);
        if (shared->depth == GT_ATOL_SCAN_ALL) {
            if (shared->field != &fields[i] && !scan_field(shared, &fields[i]))
                return false;
            atol = gt_default_atol(&shared->histogram, &rule, &noise);
        }
        fields[i].rule.atol = fmax(fields[i].rule.atol, atol);
    }
    return true;
}

bool gt_atol_scan_run(const gt_compare_request *request, gt_atol_scan_depth depth) {
    scan shared; /* too large to clear */
    shared.request = request;
    shared.depth = depth;
    shared.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    atomic_init(&shared.next, 0);
    atomic_init(&shared.interrupted, false);
    plan_walk(&shared);
    for (size_t first = 0, end; first < request->field_count; first = end) {
        for (end = first + 1; end < request->field_count && request->fields[end].continues_vector;)
            end++;
        if (!scan_vector(&shared, &request->fields[first], end - first))
            return false;
    }
    return true;
}
