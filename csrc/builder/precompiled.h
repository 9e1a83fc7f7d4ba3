/* NVRTC's precompiled headers, which spare a second source the parsing of CUB and libcu++.
 *
 * Such a file has hundreds of megabytes, and suits only the process that made it. So the process
 * keeps the latest few, open but with no name, and they go when it does. One thread at a time
 * may call these functions. */
#ifndef GT_BUILDER_PRECOMPILED_H
#define GT_BUILDER_PRECOMPILED_H

#include "compile/toolkit.h"

/* One compilation's use of a file, or its making of one. */
typedef struct {
    const char *option; /* for NVRTC; NULL if it must do without */
    gt_digest key;
    int file;           /* the kept one that is in use, or -1 */
    const char *folder; /* where one is being made, or NULL */
    int64_t started;
    bool has_cub;
} gt_precompiled;

/* `head` is the text that the file stands for, and `options` are all NVRTC's others. Call it for
 * each `pass` of a source, 0 and 1, and always follow with gt_precompiled_end, while the arena
 * lasts. */
gt_precompiled gt_precompiled_begin(const gt_toolkit *toolkit, unsigned pass, const char *head,
                                    const gt_strings *options, gt_arena *arena);

/* Keeps a file that has been made from these `headers`, which are in `folders`; or drops one that
 * NVRTC found fault with. */
void gt_precompiled_end(const gt_precompiled *use, bool has_pch_error, const gt_strings *headers,
                        const gt_strings *folders);

#endif
