/* An observer that gives the interpreter a copy of a GPU's memory. Each piece is copied when the
 * kernel first touches it, so checking a few blocks of a large launch copies little. It never
 * writes to the GPU. It also counts the work that memory causes against the run's budget.
 *
 * Start with gt_loader_start, add the sources, and end with gt_loader_free, which frees the copies.
 * It must not be moved. Running out of memory shows in the arena. */
#pragma once

#include "cuda/cuda.h"
#include "sim/exec/machine.h"

/* An array, an allocation or a variable. */
typedef struct {
    gt_range on_gpu;       /* the address is 0 if it is not there yet */
    const char *in_window; /* its bytes, in that case */
    bool is_output;        /* all of it is unset */
    bool is_poisoned;      /* it began as poison, so any that is left is unset */
    gt_region *region;     /* the copy: given for a variable, and else made when it is needed */
    bool *is_loaded;       /* for each chunk; private */
    bool *is_touched;      /* for each KiB; private */
} gt_source;

typedef struct {
    gt_observer observer;
    gt_cuda *cuda;
    gt_address_space *memory;
    bool follows_pointers; /* memory may hold the addresses of sources */
    gt_arena arena;
    GT_LIST(gt_source *) sources;
    bool is_sorted;
    uint64_t lowest, highest; /* of their addresses on the GPU */
    uint64_t loaded_bytes, spare_used;
} gt_loader;

void gt_loader_start(gt_loader *loader, gt_cuda *cuda, gt_address_space *memory);
void gt_loader_free(gt_loader *loader);

/* Returns the loader's own copy of the source, which is an earlier one if that has the same address
 * on the GPU. NULL if memory ran out. */
gt_source *gt_loader_add(gt_loader *loader, gt_source source);

/* The source's region. NULL if it is too large, or memory ran out. */
gt_region *gt_loader_region(gt_loader *loader, gt_source *source);

/* Redirects each 8-byte word that points into a source on the GPU, or just past it, to the copy.
 * Data that only looks like such an address is too rare to matter. */
void gt_loader_translate(gt_loader *loader, char *bytes, size_t size);
