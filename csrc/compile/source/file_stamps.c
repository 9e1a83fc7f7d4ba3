#include "compile/source/file_stamps.h"

#include "compile/dependencies.h"

#include <string.h>

bool gt_file_stamps_add(gt_file_stamps *file_stamps, gt_arena *arena, const char *path) {
    gt_stamped_path sighting = {gt_arena_string(arena, path), {0}};
    bool is_file = gt_file_stamp(path, &sighting.stamp);
    file_stamps->is_unsure |= !gt_file_is_settled(&sighting.stamp, gt_dependencies_now());
    (void)GT_LIST_ADD(arena, file_stamps->seen, sighting);
    return is_file;
}

bool gt_file_stamps_are_current(const gt_file_stamps *file_stamps) {
    bool holds = !file_stamps->is_unsure;
    for (size_t i = 0; holds && i < file_stamps->seen.count; i++) {
        gt_stamp stamp;
        gt_file_stamp(file_stamps->seen.items[i].path, &stamp);
        holds = memcmp(&stamp, &file_stamps->seen.items[i].stamp, sizeof stamp) == 0;
    }
    return holds;
}
