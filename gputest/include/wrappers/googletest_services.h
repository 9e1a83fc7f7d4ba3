/* What the worker does for googletest_entry.cpp. Both include this. */
#ifndef GPUTEST_GOOGLETEST_SERVICES_H
#define GPUTEST_GOOGLETEST_SERVICES_H

#include "host_services.h"

/* The calling thread is about to fork for a death test. It never returns if that is refused. */
GPUTEST_SERVICE void gputest_host_starting_death_test(int wants_new_process);

/* The program's destructors have run. It never returns if the worker has to be replaced. */
GPUTEST_SERVICE void gputest_host_ending_tests(void);

#endif
