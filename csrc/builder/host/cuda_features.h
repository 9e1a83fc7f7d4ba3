/* Knows the functions of CUDA and of NVIDIA's libraries by their names, so that a call which the
 * cpu backend lacks is refused with the name of its feature. The strings are static. */
#pragma once

/* The feature that a function is part of, or NULL if the function is not NVIDIA's. */
const char *gt_cuda_feature_of(const char *symbol);
