#include "host/shared_libraries.h"

#include "base/file.h"
#include "base/table.h"
#include "wrappers/host_services.h"

#include <dlfcn.h>
#include <link.h>

typedef struct {
    const char *path;
    gt_stamp stamp; /* when it was loaded */
} shared_library;

static struct {
    gt_arena arena;
    GT_LIST(shared_library) all;
    gt_table paths;
    bool has_googletest;
} kept;

void gt_shared_libraries_keep(void *handle) {
    struct link_map *object = NULL;
    dlinfo(handle, RTLD_DI_LINKMAP, &object);
    while (object && (object = object->l_next)) {
        const char *path = object->l_name;
        if (gt_text_starts_with(path, "/proc/self/fd/") || gt_table_get(&kept.paths, path))
            continue;
        void *loaded = dlopen(path, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
        kept.has_googletest |= loaded && dlsym(loaded, "_ZN7testing8UnitTest11GetInstanceEv");
        shared_library library = {.path = gt_arena_string(&kept.arena, path)};
        gt_table_put(&kept.paths, &kept.arena, library.path, &kept);
        if (gt_file_stamp(path, &library.stamp))
            (void)GT_LIST_ADD(&kept.arena, kept.all, library);
    }
}

/* A file that was overwritten in place has also changed the code that is loaded. */
static bool has_changed(const shared_library *library) {
    gt_stamp now;
    if (!gt_file_stamp(library->path, &now))
        return false;
    bool is_reloadable = gt_text_starts_with(library->path, GPUTEST_RELOADABLE_PREFIX);
    if (now.inode != library->stamp.inode)
        return !is_reloadable;
    /* A new hard link alters the ctime, so the ctime counts only for the user's libraries. */
    bool is_users = is_reloadable || gt_text_starts_with(library->path, "//");
    return now.modified != library->stamp.modified || now.size != library->stamp.size ||
           (is_users && now.changed != library->stamp.changed);
}

/* A shared GoogleTest has changed once it is used: it keeps the cases that were registered. */
bool gt_shared_libraries_have_changed(void) {
    GT_EACH_ITEM (shared_library, library, kept.all)
        if (has_changed(library))
            return true;
    return kept.has_googletest || kept.arena.failed;
}
