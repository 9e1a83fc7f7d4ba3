#include "base/cgroup.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

char *gt_cgroup_read(const char *folder, const char *name, char text[GT_CGROUP_LONGEST_FILE]) {
    snprintf(text, GT_CGROUP_LONGEST_FILE, "%s%s", folder, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text + 1, GT_CGROUP_LONGEST_FILE - 2);
    if (file >= 0)
        close(file);
    text[0] = '\n';
    text[size > 0 ? size + 1 : 1] = '\0';
    return text;
}

uint64_t gt_cgroup_number_after(const char *text, const char *label, uint64_t otherwise) {
    const char *found = strstr(text, label);
    char *end = NULL;
    uint64_t number = found ? strtoull(found += strlen(label), &end, 10) : 0;
    return end == found ? otherwise : MIN(number, INT64_MAX);
}

/* line = number ":" controller { "," controller } ":" path */
static const char *find_in_version_1(const char *text, const char *controller) {
    size_t size = strlen(controller);
    for (const char *at = text; (at = strstr(at + 1, controller));)
        if (strchr(":,", at[-1]) && strspn(at + size, ":,"))
            return strchr(at, '/');
    return NULL;
}

/* A container may see its own group at the mount, and not at its path. */
void gt_cgroup_visit(const char *root, const char *controller, gt_cgroup_visitor *visit,
                     void *context) {
    char text[GT_CGROUP_LONGEST_FILE], folder[GT_CGROUP_LONGEST_PATH];
    const char *path =
        find_in_version_1(gt_cgroup_read(root, "/proc/self/cgroup", text), controller);
    bool is_first = path;
    if (!is_first && !(path = strstr(text, "\n0::/")))
        return;
    path = strchr(path, '/');
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, is_first ? "/" : "",
             is_first ? controller : "");
    size_t mount = strlen(folder);
    int size = (int)strcspn(path, "\n");
    snprintf(folder + mount, sizeof folder - mount, "%.*s", size > 1 ? size : 0, path);
    for (char *end = strchr(folder, '\0'); end && end >= folder + mount;
         end = strrchr(folder, '/')) {
        *end = '\0';
        visit(context, folder, is_first ? 1 : 2);
    }
}

/* A group without a quota has "max" or -1 for one. */
static void apply_quota(void *context, const char *folder, int version) {
    uint32_t *cores = context;
    char text[GT_CGROUP_LONGEST_FILE];
    gt_cgroup_read(folder, version == 1 ? "/cpu.cfs_quota_us" : "/cpu.max", text);
    uint64_t quota = gt_cgroup_number_after(text, "\n", INT64_MAX);
    if (version == 1)
        gt_cgroup_read(folder, "/cpu.cfs_period_us", text);
    uint64_t period = gt_cgroup_number_after(text, version == 1 ? "\n" : " ", 0);
    if (quota && period)
        *cores = (uint32_t)MIN(*cores, howmany(quota, period));
}

uint32_t gt_cgroup_cores(const char *root) {
    uint32_t cores = UINT32_MAX;
    gt_cgroup_visit(root, "cpu", apply_quota, &cores);
    return cores;
}
