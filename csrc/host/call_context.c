#include "host/call_context.h"

#include "backend/console.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

gt_call_context_state gt_call_context;

gt_finding *gt_call_context_add(gt_finding_kind kind, const char *cause, const char *detail) {
    gt_finding *finding = gt_report_add(gt_call_context.report, kind);
    snprintf(finding->cause, sizeof finding->cause, "%s", cause);
    snprintf(finding->detail, sizeof finding->detail, "%s", detail);
    finding->is_by_host = true;
    gt_backtrace_take(&finding->trace, NULL);
    return finding;
}

static bool is_mapped(uint64_t address) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    return msync(gt_pointer_of(address / page * page), page, MS_ASYNC) == 0;
}

void gt_call_context_stop_at_findings(const gt_report *kernels, const gt_backtrace *launch) {
    for (uint32_t i = 0; i < kernels->finding_count; i++) {
        gt_finding *finding = gt_report_add(gt_call_context.report, kernels->findings[i].kind);
        *finding = kernels->findings[i];
        finding->trace = *launch;
        if (finding->kind == GT_FINDING_TIMEOUT)
            snprintf(finding->detail, sizeof finding->detail, GT_TIMEOUT_DETAIL,
                     gt_call_context.timeout);
        if (finding->kind == GT_FINDING_INVALID_ADDRESS && !*finding->cause &&
            is_mapped(finding->address))
            snprintf(finding->cause, sizeof finding->cause, "host");
        if (finding->buffer == GT_NO_BUFFER && strcmp(finding->space, "array") == 0)
            snprintf(finding->space, sizeof finding->space, "allocation");
    }
    if (kernels->finding_count)
        gt_call_thread_stop();
}

void gt_call_context_note_unset_copy(const gt_backtrace *copy) {
    for (uint32_t i = 0; i < gt_call_context.report->finding_count; i++)
        if (strcmp(gt_call_context.report->findings[i].cause, "copied") == 0)
            return;
    gt_finding *notice = gt_call_context_add(GT_FINDING_UNINITIALIZED, "copied", "");
    notice->trace = *copy;
    notice->is_notice = true;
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
