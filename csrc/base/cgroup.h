/* Reads the limits that Linux puts on this process's control groups, as in a container. Nothing
 * here allocates. `root` comes before /proc and /sys, and is "" except in tests. */
#pragma once

#include <stdint.h>

enum { GT_CGROUP_LONGEST_FILE = 8192, GT_CGROUP_LONGEST_PATH = 1024 };

typedef void gt_cgroup_visitor(void *context, const char *folder, int version);

/* Visits the process's group for a controller such as "memory", and then each group above it. */
void gt_cgroup_visit(const char *root, const char *controller, gt_cgroup_visitor *visit,
                     void *context);

/* Returns the text, which is a newline followed by the file if that can be read. */
char *gt_cgroup_read(const char *folder, const char *name, char text[GT_CGROUP_LONGEST_FILE]);

/* The number that follows the label, up to INT64_MAX. */
uint64_t gt_cgroup_number_after(const char *text, const char *label, uint64_t otherwise);

/* How many cores the strictest CPU quota is worth, rounded up. UINT32_MAX if there is none. */
uint32_t gt_cgroup_cores(const char *root);
