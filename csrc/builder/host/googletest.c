#include "builder/host/googletest.h"

#include <string.h>

static void add_main(gt_wrapper_list *wrappers, gt_arena *arena, size_t unit) {
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        if (strcmp(entry->function.name, "main") == 0)
            return;
    (void)GT_LIST_ADD(arena, *wrappers, (gt_wrapper_entry){{.name = "main"}, .unit = unit});
}

gt_status gt_googletest_detect(gt_wrapper_list *wrappers, gt_build_dir *dir, size_t end,
                               bool *is_found) {
    for (size_t unit = 0; unit < end && !*is_found; unit++) {
        GT_TRY(gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "listed")));
        /* Every version of gtest.h declares this. */
        if ((*is_found = strstr(gt_text_string(&dir->contents), "MakeAndRegisterTestInfo")))
            add_main(wrappers, dir->arena, unit);
    }
    return GT_OK;
}

void gt_googletest_supply_main(gt_build_dir *dir) {
    const char *script = gt_arena_format(dir->arena, "%s/wrappers/googletest_main.ld",
                                         dir->compilation->toolkit->support_folder);
    gt_build_dir_add(dir, "-Wl,--undefined=main", script, NULL);
}
