/* The Python process's side of the channel. A client owns one worker, its channel and its files,
 * until gt_client_stop. Start from `{0}`. Only one thread at a time may use a client. */
#pragma once

#include "backend/console.h"
#include "base/interrupt.h"
#include "channel/channel.h"

#include <sys/types.h>

typedef struct {
    gt_channel *channel;           /* NULL unless a worker has been started and not yet stopped */
    const gt_interrupt *interrupt; /* of the thread that is using the client, or NULL */
    pid_t process;
    int exit_pipe, output, memory; /* the last is the channel's file */
    unsigned replies;              /* received so far */
    bool must_stop; /* the worker died, gave its last reply, or was abandoned mid-request */
    bool timed_out;
    char exit_reason[128]; /* how the worker died, or "" */
    double spin_seconds;
} gt_client;

/* Does not wait for the worker's first reply. `opening` says when the worker opens its device:
 * "eager" is at once, "lazy" is at the first request, and "early" is at once unless that would
 * lock other processes out. */
gt_status gt_client_start(gt_client *client, const char *program, const char *backend, int device,
                          const char *opening, gt_error *error);
void gt_client_stop(gt_client *client);

/* Closes the client without stopping the worker, as a forked child must. */
void gt_client_detach(gt_client *client);

void gt_client_send(gt_client *client, gt_request request);

/* Returns the reply's own status. A `timeout` of 0 has no limit; otherwise it is the seconds
 * allowed for each run of a kernel. */
gt_status gt_client_receive(gt_client *client, double timeout, gt_error *error);

bool gt_client_is_alive(const gt_client *client);

/* A quicker gt_client_is_alive, for a worker that has replied at least once. */
bool gt_client_holds_alive_lock(const gt_client *client);
