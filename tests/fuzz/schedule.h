/* The linker sends the core's parallel runs here, so that they can be made to repeat exactly. With
 * real threads, chance orders the allocations, the readings of the clock and racing blocks. */
#ifndef FUZZ_SCHEDULE_H
#define FUZZ_SCHEDULE_H

/* From now on the caller's thread plays every runner. Each starts one block and then makes way for
 * the next runner, so all of them get work, and the blocks end out of order. */
void fuzz_fix_schedule(void);

#endif
