#include "base/environment.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void gt_environment_capture(gt_text *strings) {
    char folder[PATH_MAX];
    gt_text_add(strings, getcwd(folder, sizeof folder) ? folder : "");
    gt_text_append(strings, "", 1);
    for (char **variable = environ; variable && *variable; variable++)
        gt_text_append(strings, *variable, strlen(*variable) + !!**variable);
    gt_text_append(strings, "", 1);
}

const char *gt_environment_find(const char *strings, const char *name) {
    while (*(strings += strlen(strings) + 1))
        if (gt_text_starts_with(strings, name) && strings[strlen(name)] == '=')
            return strings + strlen(name) + 1;
    return "";
}

gt_status gt_environment_read_number(const char *name, const char *text, long least, long most,
                                     long *number, gt_error *error) {
    if (!text || !*text)
        return GT_OK;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < least || value > most)
        return GT_FAIL(error, GT_ERROR_ARGUMENT,
                       "%s cannot be '%.40s': use a whole number from %ld to %ld", name, text,
                       least, most);
    *number = value;
    return GT_OK;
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

gt_status gt_environment_enter_folder(const char *strings, gt_error *error) {
    if (*strings && chdir(strings) != 0)
        return GT_FAIL(error, GT_ERROR_BACKEND, "cannot enter the working folder, %s: %s", strings,
                       strerror(errno));
    return GT_OK;
}

gt_status gt_environment_adopt_variables(const char *strings, gt_error *error) {
    const char *variables = strings + strlen(strings) + 1;
    return is_current(variables) || set_variables(variables) ? GT_OK : GT_FAIL_MEMORY(error);
}
