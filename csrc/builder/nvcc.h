/* Compiles device code with nvcc, alone or as part of a host library. */
#pragma once

#include "builder/build_dir.h"

/* The first adds the steps for each CUDA unit, which with host code make its object ("o") too. The
 * second, after they have run, adds their outputs to the artifact. */
void gt_nvcc_add_steps(gt_build_dir *dir);
gt_status gt_nvcc_collect(gt_build_dir *dir);

/* Preprocesses the only unit for both the host and the device, so that gt_nvcc_add_steps need not;
 * see gt_nvcc_goal. If that can be done, it sets the folder's `is_preprocessed`. */
gt_status gt_nvcc_preprocess(gt_build_dir *dir);

/* The last part of gt_nvcc_collect. It adds what the driver loads, and the kernels' resources. With
 * no host code, it needs only each unit's "ptx" file. */
gt_status gt_nvcc_make_image(gt_build_dir *dir);

/* Begins a step that reads a unit, in any language. */
void gt_nvcc_start(gt_build_dir *dir, size_t unit);

/* Begins a step with a unit's options, but with no input yet. */
void gt_nvcc_start_tool(gt_build_dir *dir, size_t unit);

/* The -arch option for the target. */
const char *gt_nvcc_architecture(gt_build_dir *dir);

/* The -gencode option for an object, which embeds PTX too if the GPU cannot run the cubin. */
const char *gt_nvcc_code(gt_build_dir *dir);

/* The options that a unit's host code gets after the user's, with commas between them. */
const char *gt_nvcc_host_options(gt_build_dir *dir, size_t unit);

/* Runs the latest step, which has its inputs, as the link of relocatable device code. */
gt_status gt_nvcc_link(gt_build_dir *dir, const char *output);
