/* The memory that the Python process (the client) shares with its worker. The client writes a
 * request and signals its event count; the worker writes the reply and signals the other. The
 * worker's first reply describes the device, and needs no request. The client owns the memory. */
#pragma once

#include "backend/backend.h"
#include "base/event_count.h"

#include <pthread.h>

/* The worker's descriptor for the channel's file. Its descriptor 0 is a pipe that closes when the
 * client ends, and 1 and 2 are one output file. */
enum { GT_CHANNEL_DESCRIPTOR = 3 };

typedef enum {
    GT_REQUEST_PING,
    GT_REQUEST_APPEND,        /* `size` bytes of an image, from the window */
    GT_REQUEST_LOAD,          /* the appended image, of gt_image_kind `choice` -> handle */
    GT_REQUEST_TRY_IMAGE,     /* the appended image, which does not stay loaded */
    GT_REQUEST_UNLOAD,        /* `handle` */
    GT_REQUEST_FIND_KERNEL,   /* in module `handle`, unit `choice`, named in the window -> handle */
    GT_REQUEST_FIND_VARIABLE, /* likewise -> address */
    GT_REQUEST_DESCRIBE_KERNEL, /* `handle` -> gt_resources, in the window */
    GT_REQUEST_ALLOCATE,        /* `size` bytes of gt_contents `choice` -> handle, address */
    GT_REQUEST_RELEASE,         /* `handle` */
    GT_REQUEST_CREATE_TEXTURE,  /* of allocation `handle`, as the window says -> handle, address */
    GT_REQUEST_DESTROY_TEXTURE, /* `handle` */
    GT_REQUEST_ENCODE_TENSOR_MAP, /* the description in the window -> the map, in its place */
    GT_REQUEST_COPY,              /* `size` bytes from `source` to `address` */
    GT_REQUEST_UPLOAD,        /* `size` bytes to `address`, through the ring in pieces of `piece` */
    GT_REQUEST_DOWNLOAD,      /* likewise, from `address` */
    GT_REQUEST_LAUNCH,        /* the channel's launch -> its report */
    GT_REQUEST_TAKE_LINES,    /* -> `size` bytes of them, in the window */
    GT_REQUEST_LOAD_BESIDE,   /* the appended bundle of PTX, to check beside a GPU -> handle */
    GT_REQUEST_UNLOAD_BESIDE, /* `handle` */
    GT_REQUEST_FIND_BESIDE_KERNEL, /* as for a module -> handle */
    GT_REQUEST_CHECK_LIBRARIES,    /* -> `size`, which is not 0 if a loaded one has been rebuilt */
    GT_REQUEST_LOAD_LIBRARY,       /* the appended host code, for module `handle` or 0 -> handle */
    GT_REQUEST_UNLOAD_LIBRARY,     /* `handle`, and its module */
    GT_REQUEST_FIND_LIBRARY_VARIABLE, /* as for a module, in library `handle` -> address */
    GT_REQUEST_EXCHANGE_VARIABLES,    /* `size` of gt_variable_pair, in the window */
    GT_REQUEST_HOST_STEP,             /* the channel's launch, of host code -> its report */
} gt_request_kind;

typedef struct {
    gt_request_kind kind;
    int choice;
    uint64_t handle, address, source, size, piece;
} gt_request;

/* The copies of one host variable in two libraries. The first has its value. */
typedef struct {
    uint64_t libraries[2], offsets[2], size;
    bool holds_pointer;
    bool is_fixed; /* so the two must be equal already */
    char name[64];
} gt_variable_pair;

typedef struct {
    gt_status status;
    bool is_last; /* the worker is about to exit */
    uint64_t handle, address, size;
} gt_reply;

/* Each event count lies beside its message, whatever padding that takes. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
typedef struct {
    gt_shared shared;
    gt_event_count request_event_count;
    gt_request request;
    gt_event_count reply_event_count;
    gt_reply reply;
    /* Piece N of a transfer passes through slot N % GT_RING_SLOTS. Each side in turn, the sender
     * first, adds one to the slot's count when it is done with it. The client clears them. */
    struct {
        alignas(64) atomic_uint_fast64_t count;
    } turns[GT_RING_SLOTS];
    /* The worker holds this robust mutex all its life, so the client needs no system call to see
     * that it has died. */
    pthread_mutex_t alive_lock;
    gt_error error;
    gt_device device;
    gt_report report;
    gt_report beside_report; /* of a launch from Python that has a `beside` */
    gt_launch launch;
} gt_channel;

static inline bool gt_channel_has_turn(gt_channel *channel, uint64_t piece, bool is_sender) {
    return atomic_load(&channel->turns[piece % GT_RING_SLOTS].count) ==
           2 * (piece / GT_RING_SLOTS) + !is_sender;
}

static inline void gt_channel_end_turn(gt_channel *channel, uint64_t piece) {
    atomic_fetch_add(&channel->turns[piece % GT_RING_SLOTS].count, 1);
}
