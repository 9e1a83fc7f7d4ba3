#include "compile/source/file_stamps.h"

#include "compile/dependencies.h"

#include <string.h>

bool gt_file_stamps_add(gt_file_stamps *file_stamps, gt_arena *arena, const char *path) {
    gt_stamped_path entry = {gt_arena_string(arena, path), {0}};
    bool is_file = gt_file_stamp(path, &entry.stamp);
    file_stamps->has_recent_file |= !gt_file_is_settled(&entry.stamp, gt_dependencies_now());
    (void)GT_LIST_ADD(arena, file_stamps->paths, entry);
    return is_file;
}

bool gt_file_stamps_are_current(const gt_file_stamps *file_stamps) {
    bool is_current = !file_stamps->has_recent_file;
    for (size_t i = 0; is_current && i < file_stamps->paths.count; i++) {
        gt_stamp stamp;
        gt_file_stamp(file_stamps->paths.items[i].path, &stamp);
        is_current = memcmp(&stamp, &file_stamps->paths.items[i].stamp, sizeof stamp) == 0;
    }
    return is_current;
}
