// Reports how g++'s OpenMP orders the threads of a team, as access_watch.cpp does for other
// threads. csrc/builder/host/access_hooks.c lists the functions that this accounts for.
#include <pthread.h>

#include "word_wrappers.h"

namespace {

// Each of the two arrays only gives addresses to objects.
struct Team {
  void (*function)(void*);
  void* data;
  pthread_t primary = pthread_self();
  gputest_thread_start fork = gputest_host_starting_thread(nullptr);
  char barriers[2], end[1];

  Team(size_t& own_function, size_t& own_data);
  ~Team() {
    ACQUIRES(end);
    gputest_host_ended_thread(fork);
  }
};

__thread struct Member {
  Team* team;
  unsigned barrier_count;
} self;

// The library keeps its threads, so each counts as a new one for the length of the region.
void run_member(Team* team) {
  bool is_primary = pthread_equal(team->primary, pthread_self());
  gputest_thread_start start = {};
  if (!is_primary) gputest_host_started_thread(start = gputest_host_starting_thread(&team->fork));
  Member outer = self;
  self = {team, 0};
  team->function(team->data);
  self = outer;
  RELEASES(team->end);
  gputest_host_ended_thread(start);
}

Team::Team(size_t& own_function, size_t& own_data)
    : function((void (*)(void*))own_function), data((void*)own_data) {
  own_function = (size_t)run_member;
  own_data = (size_t)this;
}

// One thread may reach the next barrier before another has left this one.
char* next_barrier() {
  return self.team ? &self.team->barriers[self.barrier_count++ % 2] : nullptr;
}

char critical, atomic;

}  // namespace

#define WRAP_TEAM(name) WRAP(name, Team team(a, b), )
#define WRAP_BARRIER(name) \
  WRAP(name, char* barrier = next_barrier(); RELEASES(barrier), ACQUIRES(barrier))
#define WRAP_LOCK(lock, unlock, object) \
  WRAP(lock, , ACQUIRES(object)) WRAP(unlock, RELEASES(object), )

extern "C" {

WRAP_TEAM(GOMP_parallel)
WRAP_TEAM(GOMP_parallel_sections)
WRAP_TEAM(GOMP_parallel_loop_dynamic)
WRAP_TEAM(GOMP_parallel_loop_nonmonotonic_dynamic)
WRAP_BARRIER(GOMP_barrier)
WRAP_BARRIER(GOMP_loop_end)
WRAP_BARRIER(GOMP_sections_end)
WRAP_LOCK(GOMP_critical_start, GOMP_critical_end, &critical)
WRAP_LOCK(GOMP_critical_name_start, GOMP_critical_name_end, a)
WRAP_LOCK(GOMP_atomic_start, GOMP_atomic_end, &atomic)
WRAP_LOCK(omp_set_lock, omp_unset_lock, a)
}
