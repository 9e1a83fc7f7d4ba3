/* The Python process's side of the channel: one worker, from its start to its end.
 * Start from `{0}`. One thread at a time may use a client. */
#ifndef GT_CHANNEL_CLIENT_H
#define GT_CHANNEL_CLIENT_H

#include "backend/console.h"
#include "base/interrupt.h"
#include "channel/channel.h"

#include <sys/types.h>

typedef struct {
    gt_channel *channel;           /* NULL unless a worker has been started and not yet stopped */
    const gt_interrupt *interrupt; /* of the thread that is using the client, or NULL */
    pid_t process;
    int exit_pipe, output, memory; /* the last is the channel's file */
    unsigned replies;              /* heard so far */
    bool must_stop; /* it died, gave its last reply or was left mid-request: stop it */
    bool timed_out;
    char exit_reason[128]; /* how the worker ended, if it did so unasked; or "" */
    double spin_seconds;
} gt_client;

/* Does not wait for the worker's first reply. A lazy worker describes its device, but leaves it
 * unopened until the first request. */
gt_status gt_client_start(gt_client *client, const char *program, const char *backend, int device,
                          bool is_lazy, gt_error *error);
void gt_client_stop(gt_client *client);

/* In a forked child, lets go of the parent's worker. */
void gt_client_detach(gt_client *client);

void gt_client_send(gt_client *client, gt_request request);

/* Returns the reply's own status. A `timeout` of 0 has no limit; otherwise it is the seconds
 * allowed for each run of a kernel. */
gt_status gt_client_receive(gt_client *client, double timeout, gt_error *error);

bool gt_client_is_alive(const gt_client *client);

/* The same, but quicker, for a worker that has replied. */
bool gt_client_holds_alive_lock(const gt_client *client);

#endif
