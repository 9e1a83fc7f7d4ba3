/* The simulated device's address space, as a set of regions: arrays, variables and heap blocks.
 *
 * Device addresses are not host addresses, unless a region is mapped on the host. Regions lie far
 * apart, and a kernel can reach host memory only within a region's bounds. Global and constant
 * addresses are also generic addresses. Shared and local addresses have 32 bits, and each has a
 * window in the generic space. As on a GPU, a shared address has its block's rank in the cluster at
 * GT_RANK_SHIFT, so it names the same bytes in every block of the cluster. That is an exclusive or
 * with the region's address, which stands for rank 0.
 *
 * A region from gt_address_space_allocate owns its bytes. Any other belongs to whoever mapped
 * it. */
#pragma once

#include "base/error.h"
#include "base/memory_budget.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GT_SHARED_WINDOW ((uint64_t)1 << GT_WINDOW_BITS)
#define GT_LOCAL_WINDOW ((uint64_t)2 << GT_WINDOW_BITS)
/* mapa sets this bit of a shared address for a rank that is outside the cluster. */
#define GT_OUTSIDE_CLUSTER ((uint64_t)1 << 31)

enum {
    GT_HOST_ADDRESS_BITS = 48, /* on aarch64; x86-64 uses one fewer */
    GT_WINDOW_BITS = 40,
    GT_GRANULE_BITS = 27, /* each granule of global addresses holds at most one region */
    GT_GRANULES = 0x500000000000 >> GT_GRANULE_BITS, /* the host's heap lies higher */
    GT_SHARED_GRANULE_BITS = 22,
    GT_SHARED_GRANULES = 1 << (31 - GT_SHARED_GRANULE_BITS), /* an address fits in an int */
    GT_GPU_SHARED_BITS = 18, /* enough for any address in a block's shared memory on a GPU */
    /* Beside its granule, what a region's address has above those bits if they are a GPU's. In a
     * wgmma's descriptor, it falls on the two unused bits after the address. */
    GT_GPU_SHARED_MARK = 3 << GT_GPU_SHARED_BITS,
    GT_RANK_SHIFT = 24,
    GT_RANK_BITS = 4,
    GT_MAX_CLUSTER_BLOCKS = 1 << GT_RANK_BITS,
    GT_LOCAL_BITS = 22, /* a local address may hold its variable's number above these */
    GT_MAX_LOCALS = 1 << (GT_WINDOW_BITS - GT_LOCAL_BITS),
    GT_TAG_SHIFT = 47,        /* a generic local address may hold its thread's tag above this */
    GT_LOCAL_START = 1 << 21, /* the address of a thread's first byte of local memory */
    GT_SLACK = 32,            /* bytes past a region's end that a vector load may read */
    GT_MAX_OBSERVERS = 12,
};

typedef enum {
    GT_REGION_BUFFER,
    GT_REGION_VARIABLE,
    GT_REGION_CONSTANT, /* a __constant__ variable, or a kernel's parameters */
    GT_REGION_HEAP,
    GT_REGION_SHARED,
    GT_REGION_LOCAL,
    GT_REGION_FREED,  /* takes the place of a freed array or heap block */
    GT_REGION_SYSTEM, /* the backend's own, such as the console */
} gt_region_kind;

typedef struct gt_region {
    uint64_t address, size;
    union {
        char *host;
        size_t offset; /* in the block's shared memory, or in the frame if local */
    };
    gt_region_kind kind;
    unsigned number; /* a shared region's index in its code, or a heap block's heap; else free for
                        its owner */
    bool is_private; /* each thread uses its own part, as in the console */
    bool is_host_memory;      /* host code's threads can use it while a kernel runs */
    bool lacks_slack;         /* its bytes are the user's, and a page that faults may follow them */
    bool is_debug_only;       /* a variable that the optimised build lacks, or stores differently */
    bool is_const;            /* the running launch's const-write check reports any write to it */
    bool is_literal;          /* a string literal */
    bool is_parameter_buffer; /* of a launch from device code */
    uint8_t padding;          /* bytes before a shared variable's start; see shared_packing.c */
    const char *symbol;       /* a variable's name, or NULL */
    uint64_t element_size;    /* of a variable, or 0 */
    unsigned alignment;       /* of a shared variable; NVRTC gives no type for one in a function */
    uint32_t gpu_address;     /* of a shared variable, or 0; see shared_packing.c */
    char *unset;              /* see memory_shadow.h */
    struct gt_region *next_shadowed, **link_to_shadowed;
    struct gt_region_buffers *buffers;      /* during a launch; see check/buffers.h */
    void *observer_state[GT_MAX_OBSERVERS]; /* by slot; see observer.h */
} gt_region;

typedef struct {
    uint64_t name, size;
    uint64_t used; /* the cost of its blocks */
} gt_heap;

/* A list of regions whose bytes are host code's own, as after cudaHostRegister. */
typedef struct gt_registration {
    gt_region region;
    struct gt_registration *next;
} gt_registration;

/* The link to a registration that has any of these host addresses, or else the list's last link. */
static inline gt_registration **gt_registration_find(gt_registration **link, uint64_t host,
                                                     uint64_t size) {
    while (*link && host - (uintptr_t)(*link)->region.host >= (*link)->region.size &&
           (uintptr_t)(*link)->region.host - host >= size)
        link = &(*link)->next;
    return link;
}

struct gputest_tensor_map;

/* Start with gt_address_space_open. It lasts as long as the process. */
typedef struct {
    gt_region **granules;
    size_t next;
    size_t host_granule;       /* where the host's mappings are; regions keep away */
    uint64_t capacity, used;   /* bytes, for allocated regions */
    gt_memory_budget budget;   /* for those, and for all else that a launch needs */
    gt_heap *heaps;            /* of device code's malloc */
    unsigned heap_count, heap; /* the second is the one in use */
    size_t host_region_count;  /* that have `is_host_memory` */
    gt_region *shadowed;
    gt_registration **registrations; /* which kernels also reach by host address; or NULL */
    struct gt_textures *textures;    /* see texture/texture.h; NULL until one is made */
    bool (*was_destroyed_on_gpu)(uint64_t texture, bool is_surface); /* beside host code; or NULL */
    bool (*recall_gpu_tensor_map)(
        struct gputest_tensor_map *); /* see cuda/tensor_maps.h; or NULL */
} gt_address_space;

/* `own_limit` is passed to gt_memory_budget_open. Regions may take half of the budget's total. */
gt_status gt_address_space_open(gt_address_space *memory, uint64_t own_limit, gt_error *error);

/* Fills in the error. `purpose` completes "out of memory for ...". */
gt_status gt_address_space_out_of_memory(const gt_address_space *memory, const char *purpose,
                                         gt_error *error);

/* Gives an address to a region that the caller owns. Unmapping one that has none does nothing. */
gt_status gt_address_space_map(gt_address_space *memory, gt_region *region, gt_error *error);
void gt_address_space_unmap(gt_address_space *memory, gt_region *region);

/* A hidden region seems to have been freed, but no other gets its address. */
void gt_address_space_hide(gt_address_space *memory, gt_region *region, bool is_hidden);

/* Allocates and maps a region. Its bytes are zero if `cleared`, and otherwise arbitrary. */
gt_status gt_address_space_allocate(gt_address_space *memory, gt_region_kind kind, uint64_t size,
                                    bool cleared, gt_region **allocated, gt_error *error);
void gt_address_space_free(gt_address_space *memory, gt_region *region);

/* Makes the next region get this address, which a region of its size has had, and none has now. */
static inline void gt_address_space_reuse(gt_address_space *memory, uint64_t address) {
    memory->next = address >> GT_GRANULE_BITS;
}

/* Makes new heap blocks count against the heap of this name, which has this size. */
gt_status gt_address_space_use_heap(gt_address_space *memory, uint64_t name, uint64_t size,
                                    gt_error *error);

static inline uint64_t gt_address_space_heap_room(const gt_address_space *memory) {
    const gt_heap *heap = &memory->heaps[memory->heap];
    return heap->size > heap->used ? heap->size - heap->used : 0;
}

/* How many bytes of the device's heap a block takes. */
static inline uint64_t gt_address_space_heap_cost(uint64_t size) {
    return size < 32 ? 32 : (size + 15) / 16 * 16;
}

/* Moves an allocated region to the host address that equals its device address, as managed memory
 * needs. Without `keeps_bytes`, it is zeroed. False if that address is in use. */
bool gt_address_space_map_on_host(gt_address_space *memory, gt_region *region, bool keeps_bytes);

static inline bool gt_address_space_is_on_host(const gt_region *region) {
    return (uintptr_t)region->host == region->address;
}

/* The region that the address is in or near, or NULL. */
static inline gt_region *gt_address_space_find(const gt_address_space *memory, uint64_t address) {
    return address >> GT_GRANULE_BITS < GT_GRANULES ? memory->granules[address >> GT_GRANULE_BITS]
                                                    : NULL;
}

/* What to add to a host address in registered memory to get its device address; or 0. */
uint64_t gt_address_space_shift_of_registered(const gt_address_space *memory, uint64_t address);

/* NULL unless all the bytes are in one region. */
char *gt_address_space_bytes(const gt_address_space *memory, uint64_t address, uint64_t size);

/* Where the region with this number starts in its granule. That is near the middle, and differs for
 * each number, so that an index that is off by a round amount does not land in another region. */
uint64_t gt_address_space_granule_offset(uint64_t number, unsigned granule_bits);
