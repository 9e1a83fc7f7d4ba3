/* Runs a build folder's steps on all the cores, but for those whose results are cached. */
#include "base/parallel.h"
#include "base/process.h"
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
} job;

typedef struct {
    gt_build_dir *dir;
    GT_LIST(job) jobs;
    atomic_size_t next;
    atomic_bool has_failed;
    pthread_mutex_t lock; /* guards the rest, the groups and the folder's arena */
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

static void run_jobs(void *context, unsigned thread) {
    (void)thread;
    runner *r = context;
    for (size_t i; !r->has_failed && (i = atomic_fetch_add(&r->next, 1)) < r->jobs.count;) {
        gt_build_step *step = r->jobs.items[i].step;
        run_step(r->dir, step);
        if (step->failed && step->retries_without_last && !r->has_failed) {
            step->arguments.items[step->arguments.count - 2] = NULL;
            run_step(r->dir, step);
        }
        finish(r, step, r->jobs.items[i].group);
    }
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
        (void)GT_LIST_ADD(dir->arena, r->jobs, (job){first + i, group});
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
