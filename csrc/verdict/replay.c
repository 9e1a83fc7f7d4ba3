/* Matches a GPU's findings with those of the same launch on the cpu backend. */
#include "verdict/verdict.h"

#include <string.h>

/* For each kind that a GPU reports, the kinds that the cpu backend may give the same bug. */
#define KIND(name) (1u << GT_FINDING_##name)
static const uint32_t counterparts[GT_FINDING_KIND_COUNT + 1] = {
    [GT_FINDING_OUT_OF_BOUNDS] = KIND(OUT_OF_BOUNDS),
    [GT_FINDING_CONST_WRITE] = KIND(CONST_WRITE),
    [GT_FINDING_INVALID_ADDRESS] = KIND(INVALID_ADDRESS) | KIND(OUT_OF_BOUNDS) | KIND(CONST_WRITE),
    [GT_FINDING_MISALIGNED] = KIND(MISALIGNED),
    [GT_FINDING_ASSERT] = KIND(ASSERT),
};

bool gt_replay_can_locate(const gt_finding *finding) {
    return !finding->origin.stack.depth && counterparts[gt_cause_kind(finding->cause)];
}

/* GPUs and hosts have addresses in these ranges, the second on aarch64, and the interpreter does
 * not. A fault there is the replay's own, and says nothing about the kernel. */
static bool uses_gpu_pointer(const gt_finding *finding) {
    uint64_t address = finding->address;
    return ((address >= 0x500000000000 && address < 1ull << 47) ||
            (address >= 0xa00000000000 && address < 1ull << 48)) &&
           !gt_is_host_address(address);
}

/* Damage to an array must come from a write on the same side of the same array. */
static bool explains(const gt_diagnosis *cpu, const gt_diagnosis *gpu) {
    const gt_finding *found = &cpu->finding;
    if (!(counterparts[gpu->kind] >> cpu->kind & 1) || !found->origin.stack.depth ||
        uses_gpu_pointer(found))
        return false;
    return !gpu->finding.memory.kind ||
           (found->memory.kind && !found->is_read &&
            strcmp(cpu->memory_name, gpu->memory_name) == 0 &&
            (found->memory.first < 0) == (gpu->finding.memory.first < 0));
}

/* The GPU's kind stays, and so do its offsets if it has any. */
static void adopt(gt_diagnosis *gpu, const gt_diagnosis *cpu, gt_arena *arena) {
    gt_finding merged = cpu->finding;
    if (gpu->finding.memory.kind) {
        gt_diagnosis_round_offset(gpu);
        merged.memory = gpu->finding.memory;
    } else {
        gpu->gpu_detail = gt_arena_string(arena, gpu->finding.detail);
        gpu->memory_name = gt_arena_string(arena, cpu->memory_name);
        gpu->item_size = cpu->item_size;
    }
    gpu->finding = merged;
    gpu->needs_replay = false;
}

gt_replay_result gt_replay_merge(gt_judgement *judgement, const gt_judgement *replayed) {
    bool has_timed_out = false, has_gpu_pointer = false;
    for (uint32_t r = 0; replayed && r < replayed->count; r++) {
        const gt_diagnosis *cpu = &replayed->diagnoses[r];
        has_timed_out |= cpu->kind == GT_FINDING_TIMEOUT;
        has_gpu_pointer |= uses_gpu_pointer(&cpu->finding);
        for (uint32_t i = 0; i < judgement->count; i++)
            if (judgement->diagnoses[i].needs_replay && explains(cpu, &judgement->diagnoses[i]))
                adopt(&judgement->diagnoses[i], cpu, &judgement->arena);
    }
    return has_timed_out     ? GT_REPLAY_TIMED_OUT
           : has_gpu_pointer ? GT_REPLAY_GPU_POINTER
                             : GT_REPLAY_DIFFERED;
}

/* As on the cpu backend, any other finding may explain an unwritten output. */
void gt_replay_merge_beside(gt_judgement *judgement) {
    gt_diagnosis *all = judgement->diagnoses, *end = all + judgement->count, *kept = all;
    bool has_line = false, is_merged[GT_MAX_FINDINGS] = {0};
    for (const gt_diagnosis *cpu = all; cpu < end; cpu++) {
        has_line |= cpu->finding.origin.stack.depth;
        for (gt_diagnosis *gpu = all; gpu < cpu; gpu++) {
            if (gpu->needs_replay && explains(cpu, gpu)) {
                adopt(gpu, cpu, &judgement->arena);
                is_merged[cpu - all] = true;
            }
        }
    }
    for (const gt_diagnosis *each = all; each < end; each++)
        if (!is_merged[each - all] && !(has_line && each->kind == GT_FINDING_UNWRITTEN))
            memmove(kept++, each, sizeof *each);
    judgement->count = (uint32_t)(kept - all);
}
