#include "cpu/repeats.h"

#include "base/parallel.h"

enum {
    FIRST_TRIAL = 4, /* memory is noted at this launch, and at each later power of two */
    PIECE = 256 << 10,
};

/* Estimates of what a digest costs, and how many times that the checks must. */
static const double BYTES_A_SECOND = 2e9, SECONDS_TO_FIND_REGIONS = 300e-6, LEAST_GAIN = 8;

/* The pieces' digests are added, so that their order does not matter. */
typedef struct {
    const char *bytes;
    _Atomic uint64_t low, high;
} digest_sum;

static void add_piece(void *context, uint64_t first, uint64_t end) {
    digest_sum *sum = context;
    gt_digest digest = {.low = first};
    gt_hash_add(&digest, sum->bytes + first, end - first);
    sum->low += digest.low;
    sum->high += digest.high;
}

static void add_bytes(gt_digest *digest, const gt_region *region, const char *bytes) {
    digest_sum sum = {.bytes = bytes};
    gt_parallel_for(region->size, PIECE, add_piece, &sum);
    const uint64_t item[] = {region->address, region->size, region->kind, sum.low, sum.high};
    gt_hash_add(digest, item, sizeof item);
}

/* Each run starts with an empty console. Each launch maps an empty region, at a new address, for
 * each of the call's host arrays. */
static gt_memory_digest digest_of(const gt_address_space *memory, bool with_values) {
    gt_memory_digest digest = {0};
    for (size_t granule = 0; granule < GT_GRANULES; granule++) {
        const gt_region *region = memory->granules[granule];
        if (!region || !region->size || region->is_private ||
            region->address >> GT_GRANULE_BITS != granule)
            continue;
        if (region->unset)
            add_bytes(&digest.checked, region, region->unset);
        if (region->is_debug_only || with_values)
            add_bytes(region->is_debug_only ? &digest.checked : &digest.values, region,
                      region->host);
    }
    return digest;
}

gt_repeated_launch *gt_repeats_find(gt_repeats *repeats, const gt_launch *launch,
                                    const gt_code *code) {
    const gt_ptx_variables *parameters = &code->functions.items[0]->syntax->parameters;
    gt_digest digest = {launch->kernel, launch->synchronises_grid};
    gt_hash_add(&digest, &launch->shape, sizeof launch->shape);
    gt_hash_add(&digest, launch->limits.values, sizeof launch->limits.values);
    for (size_t i = 0; i < launch->slot_count && i < parameters->count; i++)
        gt_hash_add(&digest, &launch->parameter_bytes[launch->slots[i].offset],
                    parameters->items[i]->size);
    gt_repeated_launch *found = &repeats->launches[digest.low % GT_REMEMBERED_LAUNCHES];
    if (!gt_hash_equal(found->launch, digest))
        *found = (gt_repeated_launch){.launch = digest};
    return found;
}

/* Registered memory is host code's own, which may have made it inaccessible. */
bool gt_repeats_has_passed(gt_repeated_launch *launch, const gt_address_space *memory,
                           unsigned threads) {
    double cost = SECONDS_TO_FIND_REGIONS + (double)memory->used / BYTES_A_SECOND / threads;
    bool had_passed = launch->has_passed;
    uint64_t number = launch->count + 1;
    launch->has_passed = launch->is_on_trial = false;
    bool is_trial =
        number >= FIRST_TRIAL && !(number & (number - 1)) && launch->seconds > LEAST_GAIN * cost;
    if ((!had_passed && !is_trial) || (memory->registrations && *memory->registrations))
        return false;
    gt_memory_digest found = digest_of(memory, true);
    launch->has_passed = had_passed && gt_hash_equal(found.values, launch->memory.values) &&
                         gt_hash_equal(found.checked, launch->memory.checked);
    launch->memory = found;
    launch->is_on_trial = is_trial;
    return launch->has_passed;
}

void gt_repeats_note_pass(gt_repeated_launch *launch, const gt_address_space *memory,
                          double seconds) {
    launch->count++;
    launch->seconds = seconds;
    launch->has_passed = launch->is_on_trial &&
                         gt_hash_equal(digest_of(memory, false).checked, launch->memory.checked);
}
