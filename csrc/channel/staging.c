#include "channel/staging.h"

#include "base/parallel.h"

#include <string.h>
#include <sys/param.h>

enum { SMALLEST_PIECE = 256 << 10, PIECE_IN_HOST = 64 << 10, ROUNDS_PER_CHECK = 4096 };

/* Leaves one core for the worker. */
static unsigned threads_for(uint64_t shares) {
    unsigned cores = shares > 1 ? gt_parallel_cores() - 1 : 1;
    return shares < cores ? (unsigned)shares : cores;
}

typedef struct {
    gt_client *client;
    const gt_strided *source; /* NULL for a download */
    char *target;             /* may be NULL for an upload */
    uint64_t size, piece;
    atomic_uint_fast64_t next;
} transfer;

/* False if the worker has failed or died. */
static bool wait_for_turn(const transfer *t, uint64_t piece) {
    gt_channel *channel = t->client->channel;
    for (unsigned round = 1; !gt_channel_has_turn(channel, piece, t->source); round++) {
        if (round % ROUNDS_PER_CHECK == 0) {
            bool answered = channel->reply_event_count.count != t->client->replies;
            if (answered ? channel->reply.status != GT_OK : !gt_client_is_alive(t->client))
                return false;
        }
        gt_event_count_pause(round);
    }
    return true;
}

static void copy_pieces(void *context, unsigned thread) {
    (void)thread;
    transfer *t = context;
    gt_channel *channel = t->client->channel;
    for (;;) {
        uint64_t piece = atomic_fetch_add(&t->next, 1), offset = piece * t->piece;
        if (offset >= t->size)
            return;
        uint64_t size = MIN(t->piece, t->size - offset);
        if (t->source && t->target)
            gt_strided_gather(t->source, offset, size, t->target + offset);
        if (!wait_for_turn(t, piece))
            return;
        char *slot = channel->shared.ring[piece % GT_RING_SLOTS];
        if (t->source && t->target)
            memcpy(slot, t->target + offset, size);
        else if (t->source)
            gt_strided_gather(t->source, offset, size, slot);
        else
            memcpy(t->target + offset, slot, size);
        gt_channel_end_turn(channel, piece);
    }
}

static gt_status run(transfer *t, uint64_t address, gt_error *error) {
    if (t->size == 0)
        return GT_OK;
    t->piece = GT_RING_SLOT_SIZE;
    while (t->piece > SMALLEST_PIECE && t->size < t->piece * GT_RING_SLOTS)
        t->piece /= 2;
    for (size_t slot = 0; slot < GT_RING_SLOTS; slot++)
        t->client->channel->turns[slot].count = 0;
    gt_request_kind kind = t->source ? GT_REQUEST_UPLOAD : GT_REQUEST_DOWNLOAD;
    gt_request request = {kind, .address = address, .size = t->size, .piece = t->piece};
    gt_client_send(t->client, request);
    gt_parallel_run(threads_for(t->size / t->piece), copy_pieces, t);
    return gt_client_receive(t->client, 0, error);
}

gt_status gt_staging_upload(gt_client *client, uint64_t address, const gt_strided *source,
                            uint64_t size, char *copy, gt_error *error) {
    return run(&(transfer){client, source, .target = copy, .size = size}, address, error);
}

gt_status gt_staging_download(gt_client *client, char *target, uint64_t address, uint64_t size,
                              gt_error *error) {
    return run(&(transfer){.client = client, .target = target, .size = size}, address, error);
}

static void gather_pieces(void *context, unsigned thread) {
    (void)thread;
    transfer *t = context;
    for (uint64_t offset; (offset = atomic_fetch_add(&t->next, 1) * t->piece) < t->size;)
        gt_strided_gather(t->source, offset, MIN(t->piece, t->size - offset), t->target + offset);
}

void gt_staging_copy(char *target, const gt_strided *source, uint64_t size) {
    transfer t = {.source = source, .target = target, .size = size, .piece = PIECE_IN_HOST};
    gt_parallel_run(threads_for(size / PIECE_IN_HOST / 2), gather_pieces, &t);
}
