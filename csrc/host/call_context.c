#include "host/call_context.h"

#include "backend/console.h"

#include <stdio.h>

gt_call_context_state gt_call_context;

gt_finding *gt_call_context_add(gt_cause cause, const char *detail) {
    gt_finding *finding = gt_report_add(gt_call_context.report, cause);
    snprintf(finding->detail, sizeof finding->detail, "%s", detail);
    finding->is_by_host = true;
    gt_backtrace_take(&finding->backtrace, NULL);
    return finding;
}

void gt_call_context_stop_at_findings(const gt_report *kernels, const gt_backtrace *launch) {
    for (uint32_t i = 0; i < kernels->finding_count; i++) {
        gt_finding *finding = gt_report_add(gt_call_context.report, kernels->findings[i].cause);
        *finding = kernels->findings[i];
        finding->backtrace = *launch;
        gt_finding_detect_host_pointer(finding);
        if (finding->memory.buffer == GT_NO_BUFFER && finding->memory.kind == GT_MEMORY_ARRAY)
            finding->memory.kind = GT_MEMORY_ALLOCATION;
    }
    if (kernels->finding_count)
        gt_call_thread_stop();
}

void gt_call_context_note_unset_copy(const gt_backtrace *copy) {
    for (uint32_t i = 0; i < gt_call_context.report->finding_count; i++)
        if (gt_call_context.report->findings[i].cause == GT_CAUSE_COPY_MAYBE_UNSET)
            return;
    gt_call_context_add(GT_CAUSE_COPY_MAYBE_UNSET, "")->backtrace = *copy;
}

void gt_call_context_stop_on_error(gt_status status) {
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
