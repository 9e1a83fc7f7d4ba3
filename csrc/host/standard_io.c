#include "host/standard_io.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <unistd.h>

void gt_standard_io_restore(void) {
    static int input = -1, output = -1;
    if (output < 0) {
        input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        output = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setvbuf(stdout, NULL, _IONBF, 0);
    __fpurge(stdin);
    clearerr(stdin);
}
