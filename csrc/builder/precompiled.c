#include "builder/precompiled.h"

#include "base/file.h"
#include "compile/dependencies.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* A set of headers has a file with -G and one without. It keeps two sets with CUB and one other. */
enum { FILES_IN_SET = 2, SLOTS_FOR_CUB = 2 * FILES_IN_SET, SLOTS = SLOTS_FOR_CUB + FILES_IN_SET };

/* Making the files nearly doubles the time to parse. Without CUB, they are made only once the same
 * headers have been seen this many times in a row. */
enum { MIN_REPEATS = 3 };

/* CUB's block and warp headers need 180 MiB under CUDA 13.0, and 330 under 13.5. */
static const size_t HEAP_BYTES = (size_t)1 << 30;
static const uint64_t MIN_FREE_BYTES = (uint64_t)4 << 30;

typedef struct {
    gt_digest key;
    int file;
    gt_text dependencies;
    int64_t used; /* the time of its last use, or 0 for an empty slot */
} cached_pch;

static cached_pch cache[SLOTS];
static int (*sized_nvrtc)(size_t); /* the NVRTC whose heap has been given its size */

static void evict(cached_pch *slot) {
    if (slot->used)
        close(slot->file);
    gt_text_free(&slot->dependencies);
    slot->used = 0;
}

/* The slot that has this key, or else the least recently used one. */
static cached_pch *slot_for(const gt_precompiled *use) {
    cached_pch *oldest = use->has_cub ? cache : cache + SLOTS_FOR_CUB;
    for (cached_pch *slot = oldest; slot < cache + (use->has_cub ? SLOTS_FOR_CUB : SLOTS); slot++) {
        if (slot->used && gt_hash_equal(slot->key, use->key))
            return slot;
        oldest = slot->used < oldest->used ? slot : oldest;
    }
    return oldest;
}

static bool is_worth_making(const gt_precompiled *use, unsigned pass) {
    static struct {
        gt_digest key;
        unsigned times;
    } latest[FILES_IN_SET];
    if (use->has_cub)
        return true;
    latest[pass].times = gt_hash_equal(latest[pass].key, use->key) ? latest[pass].times + 1 : 1;
    latest[pass].key = use->key;
    return latest[pass].times >= MIN_REPEATS;
}

static bool make_folder(char path[PATH_MAX]) {
    struct statvfs disk;
    struct rlimit largest;
    if (getrlimit(RLIMIT_FSIZE, &largest) != 0 || largest.rlim_cur < HEAP_BYTES ||
        !gt_file_make_temporary_folder(path))
        return false;
    if (statvfs(path, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize >= MIN_FREE_BYTES)
        return true;
    gt_file_remove_folder(path);
    return false;
}

gt_precompiled gt_precompiled_begin(const gt_compilation *c, unsigned pass, const char *head,
                                    const gt_strings *options) {
    gt_precompiled use = {.key = c->toolkit->digest, .file = -1, .started = gt_dependencies_now()};
    use.has_cub = strstr(head, "#include <cub/");
    int (*set_heap_size)(size_t) = c->toolkit->precompiler.set_heap_size;
    if (!set_heap_size)
        return use;
    gt_hash_add_string(&use.key, head);
    for (size_t i = 0; i < options->count; i++)
        gt_hash_add_string(&use.key, options->items[i]);
    if (sized_nvrtc != set_heap_size)
        (sized_nvrtc = set_heap_size)(HEAP_BYTES);
    bool is_wanted = is_worth_making(&use, pass);
    cached_pch *slot = slot_for(&use);
    if (slot->used && gt_hash_equal(slot->key, use.key) &&
        gt_dependencies_unchanged(&slot->dependencies)) {
        use.file = slot->file;
        slot->used = use.started;
        use.option = gt_arena_format(c->arena, "--use-pch=/proc/self/fd/%d", use.file);
    } else if (is_wanted && make_folder(use.folder)) {
        use.option = gt_arena_format(c->arena, "--create-pch=%s/headers", use.folder);
    }
    return use;
}

void gt_precompiled_end(const gt_precompiled *use, bool has_pch_error, const gt_strings *headers,
                        const gt_strings *folders) {
    cached_pch *slot = slot_for(use);
    if (use->file < 0) {
        char path[PATH_MAX + sizeof "/headers"];
        snprintf(path, sizeof path, "%s/headers", use->folder);
        int made = has_pch_error ? -1 : open(path, O_RDONLY | O_CLOEXEC);
        gt_file_remove_folder(use->folder);
        if (made < 0)
            return;
        evict(slot);
        *slot = (cached_pch){use->key, made, .used = use->started};
        gt_dependencies_follow(&slot->dependencies, headers, folders, use->started);
    }
    if (has_pch_error || slot->dependencies.failed)
        evict(slot);
}
