/* Packs a Python object as a C++ value: a number, a struct, an array, or a pointer within those. */
#pragma once

#include "python/arguments/tensor_map_argument.h"

typedef struct gt_packer {
    gt_arena *arena;
    /* Called for each DeviceArray that a pointer is to hold. It may take over the argument's
     * references, and then leaves it `{0}`. */
    bool (*point_at)(struct gt_packer *, const gt_value_path *, gt_memory_argument *);
    /* Called for each Texture and Surface, whose handle belongs at `target`. NULL if they are
     * refused. */
    bool (*use_texture)(struct gt_packer *, const gt_value_path *, PyObject *given, char *target);
    /* Called for each TensorMap, with its array. It may take over that as `point_at` does. */
    bool (*use_tensor_map)(struct gt_packer *, const gt_value_path *, PyObject *given,
                           gt_memory_argument *, const gputest_tensor_map *, char *target);
    /* Called for each array that an accessor is to hold. NULL if they are refused. */
    bool (*use_accessor)(struct gt_packer *, const gt_value_path *, PyObject *given, char *target);
} gt_packer;

/* Writes a value of `path->type` over zeros. False with an exception set. */
bool gt_values_pack(gt_packer *packer, const gt_value_path *path, PyObject *given, char *target);
