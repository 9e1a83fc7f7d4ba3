#include "compile/bundling.h"

#include "ptx/bundle.h"

#include <stdlib.h>

static const char RACE_COMMENT[] = "gputest: allow race";

static void add_all(gt_text *bundle, gt_bundle_tag tag, const gt_strings *texts) {
    for (size_t i = 0; i < texts->count; i++)
        gt_bundle_add(bundle, tag, texts->items[i]);
}

static void add_racy_line(gt_text *bundle, unsigned long line, const char *label) {
    gt_text_format(bundle, "%c%lu:", GT_BUNDLE_RACY, line);
    for (; *label && *label != '"' && *label != '\n'; label++) {
        label += label[0] == '\\' && label[1] == '\\';
        gt_text_append(bundle, label, 1);
    }
    gt_text_append(bundle, "", 1);
}

/* A file's #line directives give each line's name and number. */
static void add_racy_lines(gt_text *bundle, const char *text) {
    const char *label = "";
    unsigned long number = 1;
    for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        if (gt_text_starts_with(line, "#line ")) {
            char *rest;
            number = strtoul(line + strlen("#line "), &rest, 10);
            label = gt_text_starts_with(rest, " \"") ? rest + 2 : label;
            continue;
        }
        if (memmem(line, (size_t)(end - line), RACE_COMMENT, strlen(RACE_COMMENT)))
            add_racy_line(bundle, number, label);
        number++;
    }
}

void gt_bundling_make(gt_text *bundle, const gt_toolkit *toolkit, const gt_program *program,
                      const gt_strings *ptx, const gt_strings *debug_ptx) {
    add_all(bundle, GT_BUNDLE_OPTIMISED, ptx);
    add_all(bundle, GT_BUNDLE_DEBUG, debug_ptx);
    add_all(bundle, GT_BUNDLE_LIBRARY, &toolkit->header_folders);
    add_all(bundle, GT_BUNDLE_LIBRARY, &program->options.system_folders);
    gt_bundle_add(bundle, GT_BUNDLE_LIBRARY, toolkit->support_folder);
    gt_bundle_add(bundle, GT_BUNDLE_LIBRARY, "/usr/include");
    const char *nvcc = toolkit->nvcc_path, *slash = nvcc ? strrchr(nvcc, '/') : NULL;
    if (slash)
        gt_text_format(bundle, "%c%.*s/../include%c", GT_BUNDLE_LIBRARY, (int)(slash - nvcc), nvcc,
                       '\0');
    for (size_t i = 0; i < program->files.count; i++)
        if (strstr(program->files.items[i].text, RACE_COMMENT))
            add_racy_lines(bundle, program->files.items[i].text);
}
