/* Moves an array between this process and the device, through the channel's ring buffer. Several
 * threads copy pieces in or out while the device's copy engine works on others, so only the ring's
 * worth of the array is ever in host memory twice. The caller owns both ends. */
#pragma once

#include "base/strided.h"
#include "channel/client.h"

/* `copy`, unless it is NULL, receives the bytes too, while they are in the cache. */
gt_status gt_staging_upload(gt_client *client, uint64_t address, const gt_strided *source,
                            uint64_t size, char *copy, gt_error *error);
gt_status gt_staging_download(gt_client *client, char *target, uint64_t address, uint64_t size,
                              gt_error *error);

/* A parallel copy within this process, such as to or from the window. */
void gt_staging_copy(char *target, const gt_strided *source, uint64_t size);
