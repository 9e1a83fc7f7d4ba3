/* Runs a build folder's steps on all the cores, but for those whose results are cached. */
#include "base/parallel.h"
#include "base/process.h"
#include "builder/nvcc_phases.h"
#include "builder/unit_cache.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    gt_unit_steps unit;
    size_t unfinished;
    bool is_cacheable;
} step_group;

typedef struct {
    gt_build_step *step;
    step_group *group;
    unsigned side; /* if the step has phases */
} job;

typedef struct {
    gt_build_dir *dir;
    GT_LIST(job) jobs;
    atomic_bool has_failed;
    pthread_mutex_t lock; /* guards the rest, the groups and the folder's arena */
    size_t next;
    gt_build_progress progress;
} runner;

static void run_step(const gt_build_dir *dir, gt_build_step *step) {
    gt_error error;
    bool succeeded = false;
    gt_text_free(&step->log);
    if (gt_process_run(step->arguments.items, dir->folder, &step->log, &succeeded, &error))
        gt_text_add(&step->log, error.message);
    step->failed = !succeeded;
}

/* A unit is stored at once, so that a failed or an interrupted build keeps what it has done. */
static void finish(runner *r, const gt_build_step *step, step_group *group) {
    pthread_mutex_lock(&r->lock);
    if (step->failed) {
        r->has_failed = true;
        if (group->is_cacheable && step == group->unit.steps)
            gt_unit_cache_store_failure(r->dir, &group->unit);
    } else if (--group->unfinished == 0) {
        if (group->is_cacheable)
            gt_unit_cache_store(r->dir, &group->unit);
        r->progress.done += group->unit.steps->compiles;
        gt_builder_send_progress(r->progress);
    }
    pthread_mutex_unlock(&r->lock);
}

static void add_outcome(gt_build_step *step, gt_build_step *phase) {
    if (!step->failed) {
        gt_text_add(&step->log, gt_text_string(&phase->log));
        step->failed = phase->failed;
    }
    gt_text_free(&phase->log);
}

/* The side that ends later completes the step. A side that fails keeps other steps from starting.
 */
static void run_side(runner *r, const job *own) {
    gt_build_step *step = own->step;
    gt_nvcc_phases *phases = step->phases;
    run_step(r->dir, &phases->sides[own->side]);
    pthread_mutex_lock(&r->lock);
    r->has_failed = r->has_failed || phases->sides[own->side].failed;
    r->dir->has_source_error |= own->side == GT_HOST_SIDE && phases->sides[GT_HOST_SIDE].failed;
    bool is_later = --phases->unfinished == 0;
    pthread_mutex_unlock(&r->lock);
    if (!is_later)
        return;
    for (unsigned side = 0; side < GT_SIDE_COUNT; side++)
        add_outcome(step, &phases->sides[side]);
    if (!step->failed && phases->last.arguments.count) {
        run_step(r->dir, &phases->last);
        add_outcome(step, &phases->last);
    }
    finish(r, step, own->group);
}

static void run_whole(runner *r, const job *own) {
    gt_build_step *step = own->step;
    run_step(r->dir, step);
    if (step->failed && step->retries_without_last && !r->has_failed) {
        step->arguments.items[step->arguments.count - 2] = NULL;
        run_step(r->dir, step);
    }
    finish(r, step, own->group);
}

/* After a failure, only a step's second side still starts, so that the step gets its log. */
static const job *take_job(runner *r) {
    pthread_mutex_lock(&r->lock);
    const job *next = r->next < r->jobs.count ? &r->jobs.items[r->next] : NULL;
    next = next && (next->side || !r->has_failed) ? next : NULL;
    r->next += next != NULL;
    pthread_mutex_unlock(&r->lock);
    return next;
}

static void run_jobs(void *context, unsigned thread) {
    (void)thread;
    runner *r = context;
    for (const job *own; (own = take_job(r));)
        (own->step->phases ? run_side : run_whole)(r, own);
}

/* Asking nvcc for a step's phases takes time, which pays only while a core would be idle. */
static void add_step(runner *r, gt_build_step *step, step_group *group) {
    if (step->nvcc_goal && !step->phases && r->jobs.count < gt_parallel_cores())
        step->phases = gt_nvcc_phases_plan(r->dir, step);
    for (unsigned side = 0; side < (step->phases ? GT_SIDE_COUNT : 1); side++)
        (void)GT_LIST_ADD(r->dir->arena, r->jobs, (job){step, group, side});
}

/* Adds jobs for the group that starts at `first`, and returns its size. */
static size_t add_jobs(runner *r, gt_build_step *first, const gt_build_step *end) {
    gt_build_dir *dir = r->dir;
    size_t count = 1;
    while (first->input && first + count < end && first[count].input &&
           first[count].unit == first->unit)
        count++;
    step_group *group = gt_arena_allocate(dir->arena, sizeof *group);
    if (!group)
        return count;
    *group = (step_group){{first, count, {0}},
                          count,
                          first->input && first->output && gt_unit_cache_is_used(dir->compilation)};
    if (group->is_cacheable && gt_unit_cache_load(dir, &group->unit)) {
        r->has_failed = r->has_failed || first->failed;
        return count;
    }
    r->progress.total += first->compiles;
    for (size_t i = 0; i < count; i++)
        add_step(r, first + i, group);
    return count;
}

void gt_build_dir_run_steps(gt_build_dir *dir, gt_build_step *first, const gt_build_step *end) {
    runner r = {dir, .lock = PTHREAD_MUTEX_INITIALIZER};
    while (first < end)
        first += add_jobs(&r, first, end);
    if (dir->arena->failed || !r.jobs.count)
        return;
    gt_builder_send_progress(r.progress);
    unsigned cores = gt_parallel_cores();
    gt_parallel_run(r.jobs.count < cores ? (unsigned)r.jobs.count : cores, run_jobs, &r);
}
