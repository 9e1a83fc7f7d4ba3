#include "base/scratch.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    LINE = 64,
    SLAB_SIZE = 2 << 20,
    SLABS_BEFORE_HUGE_PAGES = 4, /* which would swell a small user */
    MOST_KEPT = 128 << 20,
    KEPT_PART = 64, /* of the budget's total */
};

/* It takes the first line of its own mapping. */
typedef struct gt_scratch_slab {
    struct gt_scratch_slab *next;
    size_t size;
} slab;

static struct {
    pthread_mutex_t lock;
    slab *slabs;
    size_t size;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static slab *take_kept(void) {
    pthread_mutex_lock(&kept.lock);
    slab *taken = kept.slabs;
    if (taken) {
        kept.slabs = taken->next;
        kept.size -= taken->size;
    }
    pthread_mutex_unlock(&kept.lock);
    return taken;
}

static slab *map_slab(const gt_scratch *scratch, size_t size) {
    slab *made = gt_memory_budget_take(scratch->budget, size)
                     ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : MAP_FAILED;
    if (made == MAP_FAILED)
        return NULL;
    if (scratch->slab_count >= SLABS_BEFORE_HUGE_PAGES)
        madvise(made, size, MADV_HUGEPAGE);
    made->size = size;
    return made;
}

static bool add_slab(gt_scratch *scratch, size_t wanted) {
    size_t size = roundup(wanted + LINE, SLAB_SIZE);
    slab *added = size == SLAB_SIZE ? take_kept() : NULL;
    if (!added && !(added = map_slab(scratch, size)))
        return false;
    added->next = scratch->slabs;
    scratch->slabs = added;
    scratch->slab_count++;
    scratch->next = (char *)added + LINE;
    scratch->left = size - LINE;
    return true;
}

void *gt_scratch_allocate(gt_scratch *scratch, size_t size) {
    size = roundup(size, LINE);
    char *bytes = NULL;
    pthread_mutex_lock(&scratch->lock);
    if (size < scratch->left || add_slab(scratch, size)) {
        bytes = scratch->next;
        scratch->next += size;
        scratch->left -= size;
    }
    pthread_mutex_unlock(&scratch->lock);
    return bytes;
}

void gt_scratch_free(gt_scratch *scratch) {
    for (slab *freed; (freed = scratch->slabs);) {
        scratch->slabs = freed->next;
        pthread_mutex_lock(&kept.lock);
        bool is_kept = freed->size == SLAB_SIZE &&
                       kept.size < MIN(MOST_KEPT, scratch->budget->total / KEPT_PART);
        if (is_kept) {
            freed->next = kept.slabs;
            kept.slabs = freed;
            kept.size += freed->size;
        }
        pthread_mutex_unlock(&kept.lock);
        if (!is_kept)
            munmap(freed, freed->size);
    }
    scratch->slab_count = scratch->left = 0;
}

bool gt_scratch_trim(void) {
    bool had_any = false;
    for (slab *freed; (freed = take_kept()); had_any = true)
        munmap(freed, freed->size);
    return had_any;
}
