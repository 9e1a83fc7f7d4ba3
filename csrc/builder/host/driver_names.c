#include "builder/host/driver_names.h"

#include "base/file.h"
#include "builder/host/libraries.h"

#include <ctype.h>
#include <string.h>

/* Lists the words that start with `prefix`, between `before` and the character `after`. */
static void define_list(gt_build_dir *dir, const char *macro, const char *header,
                        const char *before, const char *prefix, char after) {
    const char *start = gt_arena_format(dir->arena, "%s%s", before, prefix);
    gt_text option = {0};
    gt_text_format(&option, "-D%s=", macro);
    for (const char *at = header; *start && (at = strstr(at, start));) {
        const char *word = at += strlen(before);
        while (isalnum((unsigned char)*at) || *at == '_')
            at++;
        if (at[strspn(at, " ")] == after)
            gt_text_format(&option, "X(%.*s)", (int)(at - word), word);
    }
    gt_build_dir_add(dir, gt_arena_take(dir->arena, &option), NULL);
}

void gt_driver_names_define(gt_build_dir *dir) {
    const gt_strings *folders = &dir->compilation->toolkit->header_folders;
    gt_text header = {0};
    bool is_read = gt_file_read(gt_libraries_in_toolkit(dir, "include/cuda.h"), &header);
    for (size_t i = 0; !is_read && i < folders->count; i++)
        is_read =
            gt_file_read(gt_arena_format(dir->arena, "%s/cuda.h", folders->items[i]), &header);
    define_list(dir, "GPUTEST_DRIVER_ERRORS", gt_text_string(&header), "\n    ", "CUDA_ERROR_",
                '=');
    define_list(dir, "GPUTEST_DRIVER_FUNCTIONS", gt_text_string(&header), "CUDAAPI ", "cu", '(');
    gt_text_free(&header);
}
