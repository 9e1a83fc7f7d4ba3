#include "base/message.h"

#include <errno.h>
#include <sys/socket.h>

static bool send_all(int socket, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(socket, bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool receive_all(int socket, char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = recv(socket, bytes + done, size - done, 0);
        errno = got == 0 ? EPIPE : errno;
        if (got <= 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

/* message = size bytes */
bool gt_message_send(int socket, const void *bytes, size_t size) {
    return send_all(socket, (const char *)&size, sizeof size) && send_all(socket, bytes, size);
}

bool gt_message_receive(int socket, gt_text *text) {
    char piece[1 << 15];
    size_t left;
    if (!receive_all(socket, (char *)&left, sizeof left))
        return false;
    for (size_t size; (size = left < sizeof piece ? left : sizeof piece); left -= size) {
        if (!receive_all(socket, piece, size))
            return false;
        gt_text_append(text, piece, size);
    }
    errno = ENOMEM;
    return !text->failed;
}
