#include "compile/source/file_stamps.h"

#include "compile/dependencies.h"

#include <string.h>

bool gt_sightings_add(gt_sightings *sightings, gt_arena *arena, const char *path) {
    gt_sighting sighting = {gt_arena_string(arena, path), {0}};
    bool is_file = gt_file_stamp(path, &sighting.stamp);
    sightings->is_unsure |= !gt_file_is_settled(&sighting.stamp, gt_dependencies_now());
    (void)GT_LIST_ADD(arena, sightings->seen, sighting);
    return is_file;
}

bool gt_sightings_hold(const gt_sightings *sightings) {
    bool holds = !sightings->is_unsure;
    for (size_t i = 0; holds && i < sightings->seen.count; i++) {
        gt_stamp stamp;
        gt_file_stamp(sightings->seen.items[i].path, &stamp);
        holds = memcmp(&stamp, &sightings->seen.items[i].stamp, sizeof stamp) == 0;
    }
    return holds;
}
