#include "host/surroundings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Earlier code may have redirected them. */
static void restore_streams(void) {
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

static bool is_current(const char *variables) {
    char **known = environ;
    for (; known && *known && strcmp(*known, variables) == 0; known++)
        variables += strlen(variables) + 1;
    return !*variables && !(known && *known);
}

/* setenv keeps every string that it has made, so what getenv has given stays valid. */
static bool set_variables(const char *variables) {
    clearenv();
    bool done = true;
    for (; done && *variables; variables += strlen(variables) + 1) {
        size_t size = strcspn(variables, "=");
        char *name = strndup(variables, size);
        done = name && (!size || !variables[size] || setenv(name, variables + size + 1, true) == 0);
        free(name);
    }
    return done;
}

gt_status gt_surroundings_set(const char *strings, gt_error *error) {
    restore_streams();
    if (*strings && chdir(strings) != 0)
        return GT_FAIL(error, GT_ERROR_BACKEND, "host code cannot run in %s: %s", strings,
                       strerror(errno));
    const char *variables = strings + strlen(strings) + 1;
    return is_current(variables) || set_variables(variables) ? GT_OK : GT_FAIL_MEMORY(error);
}
