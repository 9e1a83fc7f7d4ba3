/* NVRTC's precompiled headers, which spare a second source the parsing of CUB and libcu++.
 *
 * Such a file has hundreds of megabytes, and works only in the process that made it. So the process
 * keeps the latest few open but unlinked, and they vanish when it exits. One thread at a time
 * may call these functions. */
#pragma once

#include "builder/compiler.h"

/* The file that one compilation uses or creates. */
typedef struct {
    const char *option; /* for NVRTC; NULL if it must do without */
    gt_digest key;
    int file;              /* the cached file that is in use, or -1 */
    char folder[PATH_MAX]; /* where one is being made, if none is cached */
    int64_t started;
    bool has_cub;
} gt_precompiled;

/* `head` is the text to precompile, and `options` are NVRTC's other options. Call it for
 * each `pass` of a source, 0 and 1, and follow with gt_precompiled_end if it gives an option. */
gt_precompiled gt_precompiled_begin(const gt_compilation *c, unsigned pass, const char *head,
                                    const gt_strings *options);

/* Caches a new file, made from `headers` in `folders`; or evicts one that NVRTC could not use. */
void gt_precompiled_end(const gt_precompiled *use, bool has_pch_error, const gt_strings *headers,
                        const gt_strings *folders);
