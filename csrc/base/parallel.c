#include "base/parallel.h"

#include "base/cgroup.h"
#include "base/event_count.h"
#include "base/pages.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

/* Waking a thread takes about 50 µs in a virtual machine. So a helper keeps spinning for long
 * enough to copy the results of a launch whose arguments it has copied. */
static const double SPIN_SECONDS = 500e-6;

typedef struct {
    gt_event_count posted, left; /* count the runs started, and the helpers finished */
    atomic_uint open_slots;      /* helpers that may still join */
    atomic_bool is_busy;         /* a run is under way, and owns the fields below */
    unsigned helpers;            /* threads started */
    gt_parallel_task task;
    void *context;
} thread_pool;

static thread_pool pool;
static unsigned allowed_threads = 1;

unsigned gt_parallel_cores(void) {
    static _Atomic uint32_t quota;
    cpu_set_t allowed[8]; /* for as many processors as Linux supports */
    if (sched_getaffinity(0, sizeof allowed, allowed) != 0)
        return 1;
    if (!quota)
        quota = gt_cgroup_cores("");
    unsigned cores = (unsigned)CPU_COUNT_S(sizeof allowed, allowed);
    return MIN(MIN(cores, quota), GT_PARALLEL_MAX);
}

/* Returns the helper's number in the current run, or 0 if the run needs no more helpers. */
static unsigned join(void) {
    unsigned open_slots = pool.open_slots;
    while (open_slots &&
           !atomic_compare_exchange_weak(&pool.open_slots, &open_slots, open_slots - 1))
        continue;
    return open_slots;
}

static void *run_helper(void *unused) {
    pthread_setname_np(pthread_self(), "gputest-helper");
    for (;;) {
        unsigned seen = pool.posted.count, thread = join();
        if (thread) {
            pool.task(pool.context, thread);
            gt_event_count_notify(&pool.left, 1);
        }
        gt_event_count_wait(&pool.posted, seen, thread ? SPIN_SECONDS : 0);
    }
    return unused;
}

static void forget_helpers(void) {
    pool = (thread_pool){0};
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_helpers);
}

/* Helpers block every signal, so that Ctrl-C reaches a thread that can act on it. */
static void start_helpers(unsigned wanted) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    while (pool.helpers < wanted && pthread_create(&thread, NULL, run_helper, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void gt_parallel_run(unsigned threads, gt_parallel_task task, void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    if (threads < 2 || atomic_exchange(&pool.is_busy, true)) {
        task(context, 0);
        return;
    }
    unsigned wanted = (threads < GT_PARALLEL_MAX ? threads : GT_PARALLEL_MAX) - 1;
    if (pool.helpers < wanted)
        start_helpers(wanted);
    pool.task = task;
    pool.context = context;
    unsigned finished = pool.left.count;
    pool.open_slots = wanted;
    unsigned awake = pool.helpers - pool.posted.sleepers;
    gt_event_count_notify(&pool.posted, wanted > awake ? wanted - awake : 0);
    task(context, 0);
    finished += wanted - atomic_exchange(&pool.open_slots, 0);
    for (unsigned seen; (seen = pool.left.count) != finished;)
        gt_event_count_wait(&pool.left, seen, SPIN_SECONDS);
    pool.is_busy = false;
}

typedef struct {
    gt_parallel_range_task task;
    void *context;
    uint64_t count, step;
    _Atomic uint64_t unclaimed;
} loop;

static void run_ranges(void *context, unsigned thread) {
    (void)thread;
    loop *l = context;
    for (uint64_t first; (first = atomic_fetch_add(&l->unclaimed, l->step)) < l->count;)
        l->task(l->context, first, MIN(first + l->step, l->count));
}

void gt_parallel_allow(unsigned threads) {
    allowed_threads = threads;
}

void gt_parallel_for(uint64_t count, uint64_t step, gt_parallel_range_task task, void *context) {
    gt_parallel_run((unsigned)MIN(allowed_threads, count / step), run_ranges,
                    &(loop){task, context, count, .step = step});
}

typedef struct {
    char *bytes;
    uint32_t word;
} filling;

static void fill_range(void *context, uint64_t first, uint64_t end) {
    const filling *f = context;
    char *bytes = f->bytes + first;
    wmemset((wchar_t *)bytes, (wchar_t)f->word, (end - first) / 4);
    memcpy(f->bytes + end - end % 4, &f->word, end % 4);
}

void gt_parallel_fill(void *bytes, uint64_t size, uint32_t word) {
    enum { STEP = 256 << 10 };
    gt_parallel_for(size, gt_pages_prefer_huge(bytes, size) ? GT_HUGE_PAGE : STEP, fill_range,
                    &(filling){bytes, word});
}
