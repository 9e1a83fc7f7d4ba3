#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t work_posted, helper_left;
    unsigned helpers; /* threads started */
    bool busy;        /* a run is under way; the fields below are its own */
    gt_parallel_task task;
    void *context;
    unsigned vacancies; /* helpers that may still join */
    unsigned joined, working;
} thread_pool;

#define IDLE_POOL                                                                                  \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .work_posted = PTHREAD_COND_INITIALIZER,                \
        .helper_left = PTHREAD_COND_INITIALIZER                                                    \
    }

static thread_pool pool = IDLE_POOL;

unsigned gt_parallel_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    int cores = CPU_COUNT(&allowed);
    return cores < GT_PARALLEL_MAX ? (unsigned)cores : GT_PARALLEL_MAX;
}

static void *help(void *unused) {
    pthread_setname_np(pthread_self(), "gputest-helper");
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        while (pool.vacancies == 0)
            pthread_cond_wait(&pool.work_posted, &pool.lock);
        pool.vacancies--;
        pool.working++;
        unsigned thread = ++pool.joined;
        pthread_mutex_unlock(&pool.lock);
        pool.task(pool.context, thread);
        pthread_mutex_lock(&pool.lock);
        if (--pool.working == 0)
            pthread_cond_signal(&pool.helper_left);
    }
    return unused;
}

static void forget_helpers(void) {
    pool = (thread_pool)IDLE_POOL;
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
    while (pool.helpers < wanted && pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool post(unsigned helpers, gt_parallel_task task, void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&pool.lock);
    bool available = !pool.busy;
    if (available) {
        if (pool.helpers < helpers)
            start_helpers(helpers);
        pool.busy = true;
        pool.task = task;
        pool.context = context;
        pool.vacancies = helpers;
        pool.joined = 0;
    }
    pthread_mutex_unlock(&pool.lock);
    for (unsigned i = 0; available && i < helpers; i++)
        pthread_cond_signal(&pool.work_posted);
    return available;
}

void gt_parallel_run(unsigned threads, gt_parallel_task task, void *context) {
    if (threads > GT_PARALLEL_MAX)
        threads = GT_PARALLEL_MAX;
    bool helped = threads > 1 && post(threads - 1, task, context);
    task(context, 0);
    if (!helped)
        return;
    pthread_mutex_lock(&pool.lock);
    pool.vacancies = 0;
    while (pool.working > 0)
        pthread_cond_wait(&pool.helper_left, &pool.lock);
    pool.busy = false;
    pthread_mutex_unlock(&pool.lock);
}
