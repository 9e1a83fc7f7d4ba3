#include "compile/source/macros.h"

#include <fnmatch.h>
#include <string.h>

#define CHANGED "gputest_changed_%s"

void gt_macros_define(gt_text *text, const gt_define *define) {
    if (define->is_constant)
        gt_text_format(text, "constexpr int %s = %s;\n", define->name, define->value);
    if (!define->is_macro)
        return;
    bool is_early = gt_macros_is_early(define);
    if (is_early)
        gt_text_format(text, "#ifndef %s\n", define->name);
    gt_text_format(text, "#define %s%s ", define->name, define->parameters);
    for (const char *c = define->value; *c; c++) {
        if (*c == '\n' && (c == define->value || c[-1] != '\\'))
            gt_text_add(text, " \\");
        gt_text_append(text, c, 1);
    }
    gt_text_add(text, is_early ? "\n#endif\n" : "\n\n");
}

void gt_macros_mark_changed(gt_text *text, const gt_define *define) {
    gt_text_format(text, "#define " CHANGED "\n", define->name);
}

/* `patterns` are shell wildcards, each followed by a space. */
static bool matches_any(const char *name, const char *patterns) {
    for (size_t size; *patterns; patterns += size + 1) {
        char pattern[32] = "";
        size = strcspn(patterns, " ");
        if (fnmatch(memcpy(pattern, patterns, size), name, 0) == 0)
            return true;
    }
    return false;
}

bool gt_macros_are_hidden_from(const char *header) {
    return !strpbrk(header, "./") ||
           matches_any(header,
                       "cub/* thrust/* nv/* crt/* cuda/* cuda.h cuda_*.h cooperative_groups* "
                       "cuComplex.h cublas*.h cufft*.h curand*.h cusparse*.h device_*.h math_*.h "
                       "mma.h vector_*.h sys/* assert.h complex.h ctype.h errno.h float.h "
                       "inttypes.h limits.h math.h std*.h string.h time.h unistd.h ");
}

bool gt_macros_may_configure(const char *name) {
    return matches_any(name, "_* NDEBUG CUB_* THRUST_* CCCL_* CUDA_* NV_* CURAND* LIBCUDACXX_* ");
}

bool gt_macros_is_early(const gt_define *define) {
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    bool is_wanted =
        define->is_projects
            ? gt_macros_may_configure(define->name)
            : matches_any(define->name, "NDEBUG CUDA_API_PER_THREAD_* CUDA_FORCE_CDP1_* ");
    return is_wanted && define->is_macro && !*define->parameters &&
           !define->value[strspn(define->value, plain)];
}

bool gt_macros_is_hidden(const gt_define *define) {
    return !define->is_constant && !define->is_projects && !gt_macros_may_configure(define->name);
}

void gt_macros_hide(const gt_options *options, gt_text *before, gt_text *after) {
    GT_EACH_ITEM (const gt_define, define, options->defines) {
        if (!gt_macros_is_hidden(define))
            continue;
        gt_text_format(before, "#ifndef " CHANGED "\n#undef %s\n#endif\n", define->name,
                       define->name);
        gt_text_format(after, "#ifndef " CHANGED "\n#undef %s\n", define->name, define->name);
        gt_macros_define(after, define);
        gt_text_add(after, "#endif\n");
    }
}
