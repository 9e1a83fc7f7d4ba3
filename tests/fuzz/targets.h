/* A target gives one input to a part of the core, and writes to `out` all that came of it. It may
 * refuse the input, but must free what it took. A NUL follows the input. */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include "base/arena.h"
#include "base/error.h"
#include "compile/reflect/signatures.h"
#include "cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>

typedef gt_status fuzz_target(const char *input, size_t size, FILE *out, gt_error *error);

fuzz_target fuzz_ptx, fuzz_debug, fuzz_names, fuzz_cache, fuzz_interpreter, fuzz_compare;

/* Ends the program if there is none of that name. */
fuzz_target *fuzz_find_target(const char *name);

/* Runs it on a copy that has no byte to spare. */
gt_status fuzz_run(fuzz_target *target, const void *input, size_t size, FILE *out, gt_error *error);

/* For what must hold whatever the input. */
#define FUZZ_REQUIRE(condition)                                                                    \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Frees the arena, and gives the status, unless that is good and the arena has failed. */
gt_status fuzz_finish(gt_arena *arena, gt_status status, gt_error *error);

/* debug.c: writes the signatures and the layouts. */
void fuzz_describe_interface(const gt_signatures *signatures, gt_arena *arena, FILE *out);

/* interpreter.c: the backend, as it was when it was opened. */
gt_cpu *fuzz_backend(void);

/* mutator.c: changes a line or a token, to one from elsewhere in the text or from `donor`. A NUL
 * follows both. Returns the new size, which is below `budget`. */
size_t fuzz_mutate_text(char *text, size_t size, size_t budget, const char *donor,
                        size_t donor_size, unsigned *seed);

/* Gives one 32-bit number that could be an offset the value of another, which in debug information
 * links one type to another. */
void fuzz_mutate_offset(char *bytes, size_t size, unsigned *seed);

#endif
