#include "host/expired_memory.h"

#include "host/held_objects.h"

#include <malloc.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { MOST_EXPIRED = 1 << 14, SMALLEST_PAGE = 4096 };

typedef struct {
    char *start;
    size_t size;
    gt_cause cause;
    size_t usable; /* for a block of the heap, what malloc_usable_size gave; else 0 */
    bool has_expired;
} pages;

static struct {
    pages all[MOST_EXPIRED];
    size_t count;
} expired;

/* A tree of what gputest_host_new has given. It is on the heap, since a shared library may delete
 * a block without our knowing. Its entry then stays. */
static void *blocks;

static int compare_starts(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const pages *)a)->start;
    uintptr_t right = (uintptr_t)((const pages *)b)->start;
    return (left > right) - (left < right);
}

static pages *find_block(void *start) {
    pages **found = tfind(&(pages){.start = start}, &blocks, compare_starts);
    return found ? *found : NULL;
}

static void release(pages old) {
    if (!old.usable) {
        munmap(old.start, old.size);
        return;
    }
    pages *block = find_block(old.start);
    tdelete(block, &blocks, compare_starts);
    free(block);
    if (mprotect(old.start, old.size, PROT_READ | PROT_WRITE) == 0)
        free(old.start);
}

static void expire(pages own) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    if (mmap(own.start, own.size, PROT_NONE, flags, -1, 0) == MAP_FAILED) {
        release(own);
        return;
    }
    pages *oldest = &expired.all[expired.count++ % MOST_EXPIRED];
    if (oldest->size)
        release(*oldest);
    *oldest = own;
}

void gt_expired_memory_add(void *start, size_t size) {
    expire((pages){start, size, .cause = GT_CAUSE_HOST_USES_EXPIRED});
}

bool gt_expired_memory_find(uintptr_t address, gt_cause *cause) {
    for (size_t i = 0; i < expired.count && i < MOST_EXPIRED; i++) {
        if (address - (uintptr_t)expired.all[i].start < expired.all[i].size) {
            *cause = expired.all[i].cause;
            return true;
        }
    }
    return false;
}

void *gputest_host_new(size_t size, int is_object) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), whole = roundup(size, page);
    void *start;
    if (!gt_call_context.launch->host.objects.has_objects || posix_memalign(&start, page, whole))
        return NULL;
    gt_call_thread_lock();
    pages *block = find_block(start);
    gt_call_context_need_memory(block || (block = malloc(sizeof *block)));
    *block =
        (pages){start, whole, is_object ? GT_CAUSE_HOST_USES_DESTROYED : GT_CAUSE_HOST_USES_EXPIRED,
                .usable = malloc_usable_size(start)};
    gt_call_context_need_memory(tsearch(block, &blocks, compare_starts));
    gt_call_thread_unlock();
    return start;
}

int gputest_host_delete(void *start) {
    if ((uintptr_t)start % SMALLEST_PAGE || !blocks)
        return false;
    gt_call_thread_lock();
    pages *block = find_block(start);
    if (block && block->has_expired) {
        gt_call_context_add(block->cause, "");
        gt_call_thread_stop();
    }
    bool is_ours = block && block->usable == malloc_usable_size(start);
    if (is_ours) {
        block->has_expired = true;
        gt_held_objects_note_deleted(start);
        expire(*block);
    }
    gt_call_thread_unlock();
    return is_ours;
}
