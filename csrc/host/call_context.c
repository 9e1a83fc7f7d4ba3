#include "host/call_context.h"

#include "backend/console.h"

#include <stdio.h>
#include <string.h>

gt_call_context_state gt_call_context;

gt_finding *gt_call_context_add(gt_finding_kind kind, const char *cause, const char *detail) {
    gt_finding *finding = gt_report_add(gt_call_context.report, kind);
    snprintf(finding->cause, sizeof finding->cause, "%s", cause);
    snprintf(finding->detail, sizeof finding->detail, "%s", detail);
    finding->is_by_host = true;
    gt_backtrace_take(&finding->trace, NULL);
    return finding;
}

gt_finding *gt_call_context_find_notice(const char *cause) {
    for (uint32_t i = 0; i < gt_call_context.report->finding_count; i++) {
        gt_finding *finding = &gt_call_context.report->findings[i];
        if (finding->is_notice && strcmp(finding->cause, cause) == 0)
            return finding;
    }
    return NULL;
}

void gt_call_context_insist(gt_status status) {
    if (status != GT_OK) {
        gt_call_context.status = status;
        gt_call_thread_stop();
    }
}

void gt_call_context_print(bool is_idle) {
    uint64_t *console = (uint64_t *)gt_call_context.library->console;
    if (!console)
        return;
    gt_text text = {0};
    gt_console_format_new(console, &gt_call_context.printed, &text);
    fwrite(gt_text_string(&text), 1, text.size, stdout);
    gt_call_context.report->has_lost_output |= text.failed;
    gt_text_free(&text);
    if (is_idle) {
        gt_call_context.report->has_lost_output |= console[0] != 0;
        gt_console_clear(console);
        gt_call_context.printed = 0;
    }
}
