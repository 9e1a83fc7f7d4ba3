/* Runs of bytes of any size, sent over a stream socket. A function that returns false leaves the
 * reason in errno, which is EPIPE if the other end has closed. */
#pragma once

#include "base/text.h"

bool gt_message_send(int socket, const void *bytes, size_t size);

/* Appends the next one to `text`. */
bool gt_message_receive(int socket, gt_text *text);
