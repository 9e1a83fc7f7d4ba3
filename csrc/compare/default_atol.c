#include "compare/default_atol.h"

#include "base/parallel.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

/* Counting magnitudes */

/* A bin for each quarter of a binade, from zero up to 2^32. Larger values share the last one. */
enum { BINS = 4 * (1023 + 32) + 1, BIN_SHIFT = DBL_MANT_DIG - 1 - 2, BATCH = 256 };

/* Counts the magnitudes that are finite and not zero. A complex number counts as its larger part.
 */
typedef struct {
    size_t count;
    int low, high; /* the bins outside these are unset */
    size_t bins[BINS];
} bin_counts;

static inline int bin_of(double magnitude) {
    return (int)MIN(gt_number_bits(magnitude) >> BIN_SHIFT, BINS - 1);
}

static double lower_edge(int bin) {
    return gt_number_from_bits((uint64_t)bin << BIN_SHIFT);
}

static void clear(bin_counts *histogram) {
    histogram->count = 0;
    histogram->low = 0;
    histogram->high = -1;
}

/* Bins are cleared on demand, since clearing them all takes as long as a small comparison. */
static void extend_range(bin_counts *histogram, int bin) {
    if (histogram->high < histogram->low) {
        histogram->low = bin;
        histogram->high = bin - 1;
    }
    while (histogram->low > bin)
        histogram->bins[--histogram->low] = 0;
    while (histogram->high < bin)
        histogram->bins[++histogram->high] = 0;
}

/* A long double that is out of a double's range still counts, as the nearest double. */
static double magnitude_of(gt_number_type type, const char *element) {
    gt_number number;
    gt_number_read(type, element, &number);
    if (!isfinite(number.real) || !isfinite(number.imag))
        return NAN;
    long double larger = fmaxl(fabsl(number.real), fabsl(number.imag));
    return larger == 0 ? 0 : (double)fminl(fmaxl(larger, DBL_TRUE_MIN), DBL_MAX);
}

/* Fills `values` with the magnitudes, which may still have a sign. `values` has room for twice
 * `count`. */
static void read_batch(gt_number_type type, const char *elements, size_t count, double *values) {
    gt_number_type part = gt_number_types[type].part;
    if (!gt_number_always_plain(type)) {
        for (size_t i = 0; i < count; i++)
            values[i] = magnitude_of(type, elements + i * gt_number_types[type].size);
    } else if (part == type) {
        gt_number_widen(type, elements, count, values);
    } else {
        gt_number_widen(part, elements, 2 * count, values);
        for (size_t i = 0; i < count; i++) {
            double real = fabs(values[2 * i]), imag = fabs(values[2 * i + 1]);
            values[i] = real > imag || isnan(real) ? real : imag;
        }
    }
}

/* The elements are adjacent. */
static void add_values(bin_counts *histogram, gt_number_type type, const char *elements,
                       size_t count) {
    size_t added = 0;
    int low = histogram->low, high = histogram->high;
    for (size_t start = 0; start < count; start += BATCH) {
        double values[2 * BATCH];
        size_t length = MIN(count - start, BATCH);
        read_batch(type, elements + start * gt_number_types[type].size, length, values);
        for (size_t i = 0; i < length; i++) {
            int bin = (int)(gt_number_bits(values[i]) << 1 >> (BIN_SHIFT + 1));
            if (__builtin_expect(bin < low || bin > high || bin == 0, 0)) {
                if (values[i] == 0 || !isfinite(values[i]))
                    continue;
                bin = bin_of(fabs(values[i]));
                extend_range(histogram, bin);
                low = histogram->low;
                high = histogram->high;
            }
            histogram->bins[bin]++;
            added++;
        }
    }
    histogram->count += added;
}

static void merge(bin_counts *histogram, const bin_counts *other) {
    for (int bin = other->low; bin <= other->high; bin++) {
        extend_range(histogram, bin);
        histogram->bins[bin] += other->bins[bin];
    }
    histogram->count += other->count;
}

/* From the counts to an atol */

typedef struct {
    double floor;    /* magnitudes up to this are rounding noise */
    double tail;     /* the higher limit that applies if most values are noise */
    double rounding; /* the error of rounding the largest value to the rule's format */
} noise_level;

/* The largest magnitude up to `limit`, or 0. */
static double peak_below(const bin_counts *histogram, double limit) {
    int bin = MIN(bin_of(limit), histogram->high);
    while (bin >= histogram->low && histogram->bins[bin] == 0)
        bin--;
    return bin < histogram->low ? 0 : lower_edge(bin);
}

static void raise_noise(noise_level *noise, double peak, double floor, double tail) {
    noise->floor = fmax(noise->floor, peak * floor);
    noise->tail = fmax(noise->tail, peak * tail);
}

/* Very large values are passed over. Their noise would exceed the ceiling and fail anyway, and most
 * are sentinels such as -1e9 or FLT_MAX, which must not make every other value look like noise. */
static const double LARGEST_DOUBLE_PEAK = 0x1p24;

/* The largest magnitude that sets the noise level of the rule's format, or 0. */
static double peak_of(const bin_counts *histogram, const gt_compare_field *field) {
    bool is_double = gt_number_types[field->rule.format].digits > FLT_MANT_DIG;
    return peak_below(histogram,
                      is_double ? LARGEST_DOUBLE_PEAK : 8 * field->atol_ceiling / FLT_EPSILON);
}

/* Raises `noise` to that which these values can leave.
 * Narrow formats are computed in float32 and then rounded, so their noise is that of float32. A
 * float64 reference has it too, if its inputs were rounded to float32. */
static void find_noise(const bin_counts *histogram, const gt_compare_field *field,
                       noise_level *noise) {
    raise_noise(noise, peak_below(histogram, LARGEST_DOUBLE_PEAK), 256 * DBL_EPSILON, 1e-10);
    int digits = gt_number_types[field->rule.format].digits;
    if (digits > FLT_MANT_DIG)
        return;
    double peak = peak_of(histogram, field);
    raise_noise(noise, peak, 4 * FLT_EPSILON, 1e-5);
    noise->rounding = fmax(noise->rounding, ldexp(peak, -digits));
}

static size_t count_up_to(const bin_counts *histogram, double magnitude) {
    size_t count = 0;
    int last = magnitude > 0 ? bin_of(magnitude) : -1;
    for (int bin = histogram->low; bin <= histogram->high && bin <= last; bin++)
        count += histogram->bins[bin];
    return count;
}

/* The magnitude that has `rank` others below it. `rank` is less than the count. */
static double magnitude_at(const bin_counts *histogram, size_t rank) {
    int bin = histogram->low;
    for (; rank >= histogram->bins[bin]; bin++)
        rank -= histogram->bins[bin];
    return lower_edge(bin);
}

/* To two decimal digits. A long double's extra bits absorb the rounding of the power of ten. */
static double round_up(double atol) {
    long double scale = 1;
    while (atol > 0 && atol * scale < 10)
        scale *= atol * scale < 1e-16 ? 1e16L : 10;
    return (double)(ceill(atol * scale * (1 - 0x1p-40)) / scale);
}

/* The result has two decimal digits, so that a message shows it exactly. */
static double atol_for(const gt_compare_field *field, double typical, const noise_level *noise) {
    const gt_number_info *format = &gt_number_types[field->rule.format];
    double step = ldexp(1, format->min_exponent + 1 - format->digits);
    double atol = fmax(field->rule.rtol * typical, fmax(noise->floor, step));
    /* Where 16-bit terms as large as the peak cancel, as in the first rows of causal attention,
     * their rounding remains. It is allowed only as far as a typical value is still checked. */
    atol = fmax(atol, fmin(noise->rounding, typical / 8));
    return atol < field->atol_ceiling ? fmin(round_up(atol), field->atol_ceiling)
                                      : field->atol_ceiling;
}

static double atol_of_all(const bin_counts *histogram, const gt_compare_field *field,
                          const noise_level *noise) {
    size_t noisy = count_up_to(histogram, noise->floor);
    if (2 * noisy >= histogram->count)
        noisy = count_up_to(histogram, noise->tail);
    if (noisy == histogram->count)
        return field->atol_ceiling;
    double median = magnitude_at(histogram, noisy + (histogram->count - noisy - 1) / 2);
    return atol_for(field, median, noise);
}

/* Reading the expected values */

enum {
    WIDEST = 2 * sizeof(long double),
    BLOCK = GT_PREFILTER_MAX / 2, /* elements read at a time */
    SAMPLE = 128,                 /* values drawn at a time, and the fewest that give a quartile */
    MAX_DRAWS = 1024,             /* for a sample, in which zeros do not count */
    ELEMENTS_PER_CHUNK = 1 << 16, /* what a thread takes at a time */
    CHUNKS_PER_THREAD = 2,        /* fewer are not worth waking a thread for */
    CHUNKS_PER_POLL = 1 << 6,     /* between two calls of `interrupted` */
};

/* What the threads that scan one field share. */
typedef struct {
    const gt_compare_request *request;
    const gt_compare_field *field;
    gt_default_atol_depth depth;
    gt_walk walk;
    size_t elements;
    atomic_size_t next; /* the first position that no thread has claimed */
    atomic_bool interrupted;
    pthread_mutex_t lock; /* guards `histogram` */
    bin_counts histogram;
} scan;

/* A random index below `length`, from a linear congruential generator. A fixed stride could keep
 * meeting one column. */
static size_t draw(uint64_t *state, size_t length) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)((unsigned __int128)*state * length >> 64);
}

/* The bound uses the sample's lower quartile, which for SAMPLE values exceeds the array's median
 * once in 10^8. */
static void sample_field(const gt_compare_request *request, gt_compare_field *field) {
    const gt_compare_storage *storage = &field->expected;
    size_t size = gt_number_types[storage->type].size;
    bin_counts sample;
    clear(&sample);
    uint64_t state = 0;
    size_t most = field->items; /* no more than a quarter of the values, after the first round */
    for (int axis = 0; axis < request->shape.axes && most < (size_t)4 * MAX_DRAWS; axis++)
        most *= request->shape.length[axis];
    most = most < (size_t)4 * MAX_DRAWS ? (most + 3) / 4 : MAX_DRAWS;
    for (size_t draws = 0; draws < most && sample.count < SAMPLE; draws += SAMPLE) {
        char values[SAMPLE * WIDEST];
        for (size_t i = 0; i < SAMPLE; i++) {
            const char *value = request->expected.data + storage->offset;
            for (int axis = 0; axis < request->shape.axes; axis++)
                value += (ptrdiff_t)draw(&state, request->shape.length[axis]) *
                         request->expected.strides[axis];
            if (field->items > 1)
                value += draw(&state, field->items) * storage->step;
            memcpy(values + i * size, value, size);
        }
        if (storage->swapped)
            gt_number_swap(storage->type, values, SAMPLE);
        add_values(&sample, storage->type, values, SAMPLE);
    }
    noise_level noise = {0};
    find_noise(&sample, field, &noise);
    double quartile = sample.count < SAMPLE ? 0 : magnitude_at(&sample, sample.count / 4);
    field->rule.atol = atol_for(field, quartile, &noise);
}

void gt_default_atol_sample(const gt_compare_request *request) {
    for (size_t i = 0; i < request->field_count; i++)
        if (request->fields[i].atol_ceiling > 0)
            sample_field(request, &request->fields[i]);
}

static const char ZEROS[BLOCK * WIDEST];

/* Adds only the values that are well above the largest one so far, found by prefiltering them
 * against zeros. Any subset of the values gives a lower bound. */
static void add_peaks(const scan *shared, bin_counts *histogram, const char *values, size_t count) {
    gt_number_type type = shared->field->expected.type;
    gt_rule rule = {.atol = 2 * peak_of(histogram, shared->field), .format = type};
    gt_prefilter prefilter;
    gt_prefilter_init(&prefilter, shared->request->path, &rule, type, type);
    uint16_t candidates[GT_PREFILTER_MAX];
    size_t found = gt_prefilter_run(&prefilter, ZEROS, values, count, candidates);
    for (size_t i = 0; i < found; i++)
        add_values(histogram, type, values + (size_t)candidates[i] * gt_number_types[type].size, 1);
}

static void add_block(const scan *shared, bin_counts *histogram, size_t position, size_t count) {
    const gt_compare_storage *storage = &shared->field->expected;
    for (size_t item = 0; item < shared->field->items; item++) {
        char buffer[BLOCK * WIDEST];
        const char *values = gt_compare_fetch(&shared->walk, shared->request->expected.data,
                                              storage, item, position, count, buffer);
        if (memcmp(values, ZEROS, count * gt_number_types[storage->type].size) == 0)
            continue;
        if (shared->depth == GT_DEFAULT_ATOL_PEAKS)
            add_peaks(shared, histogram, values, count);
        else
            add_values(histogram, storage->type, values, count);
    }
}

static void work(void *context, unsigned thread) {
    scan *shared = context;
    const gt_compare_request *request = shared->request;
    fenv_t environment;
    bool must_restore = gt_number_keep_subnormals(&environment);
    bin_counts own;
    clear(&own);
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
    merge(&shared->histogram, &own);
    pthread_mutex_unlock(&shared->lock);
    if (must_restore)
        fesetenv(&environment);
}

/* Fills the histogram with one field's values. */
static bool scan_field(scan *shared, const gt_compare_field *field) {
    shared->field = field;
    atomic_init(&shared->next, 0);
    clear(&shared->histogram);
    size_t threads = shared->elements / ELEMENTS_PER_CHUNK / CHUNKS_PER_THREAD;
    unsigned cores = threads < 2 ? 1 : gt_parallel_cores();
    gt_parallel_run(MIN(threads, cores), work, shared);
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
    noise_level noise = {0};
    for (size_t i = 0; i < count; i++) {
        if (!scan_field(shared, &fields[i]))
            return false;
        find_noise(&shared->histogram, &fields[i], &noise);
    }
    for (size_t i = count; i-- > 0;) { /* the last one's histogram is still there */
        /* The noise alone gives a lower bound. */
        double atol = atol_for(&fields[i], 0, &noise);
        if (shared->depth == GT_DEFAULT_ATOL_ALL) {
            if (shared->field != &fields[i] && !scan_field(shared, &fields[i]))
                return false;
            atol = atol_of_all(&shared->histogram, &fields[i], &noise);
        }
        fields[i].rule.atol = fmax(fields[i].rule.atol, atol);
    }
    return true;
}

bool gt_default_atol_scan(const gt_compare_request *request, gt_default_atol_depth depth) {
    scan shared; /* too large to clear */
    shared.request = request;
    shared.depth = depth;
    shared.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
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
