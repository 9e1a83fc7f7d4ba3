/* The standard streams that host code expects: an empty input, and an output that holds nothing
 * back from a crash. */
#ifndef GT_HOST_STANDARD_IO_H
#define GT_HOST_STANDARD_IO_H

/* For each call, since earlier code may have redirected them. */
void gt_standard_io_restore(void);

#endif
