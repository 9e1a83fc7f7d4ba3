#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void gt_error_format(gt_error *error, const char *format, ...) {
    /* A copy, so that the arguments may quote the message being replaced. */
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(error->message, message, strlen(message) + 1);
}
