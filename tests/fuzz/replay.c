/* Runs a target without libFuzzer: `replay TARGET MODE FILE...`. It prints something for each file,
 * and then a NUL. The modes are:
 *
 *   show     prints what came of the file, or the error
 *   N        runs N mutants of it, each saved as `mutant`, and prints how many were accepted
 *   starve   makes each of its allocations fail in turn, and prints how many there were
 *   sample   likewise, but only the first that each chain of calls makes in all the files */
#include "allocator.h"
#include "base/scratch.h"
#include "schedule.h"
#include "targets.h"

#include "base/file.h"
#include "base/hash.h"

#include <execinfo.h>
#include <string.h>
#include <sys/time.h>

enum { SECONDS_TO_HANG = 60, LONGEST_CHAIN = 12, CHAINS = 1 << 20, MOST_ALLOCATIONS = 1 << 20 };

typedef struct {
    gt_status status;
    gt_error error;
    char *text; /* the C library's own allocation, which is not counted */
    size_t size;
    long allocations;
} outcome;

static fuzz_target *target;
static bool is_chain_known[CHAINS], is_first_of_chain[MOST_ALLOCATIONS];

extern const char __executable_start[], etext[];
void __real_free(void *old);

/* Leaks are counted, since LeakSanitizer cannot run where ptrace is forbidden. */
const char *__asan_default_options(void) {
    return "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=512:"
           "quarantine_size_mb=16:handle_abort=1";
}

const char *__ubsan_default_options(void) {
    return "print_stacktrace=1";
}

static outcome run(const char *input, size_t size, long doomed) {
    outcome o;
    FILE *out = open_memstream(&o.text, &o.size);
    FUZZ_REQUIRE(out);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {SECONDS_TO_HANG}}, NULL);
    long held = fuzz_allocator.held;
    fuzz_allocator.made = 0;
    fuzz_allocator.doomed = doomed;
    o.status = fuzz_run(target, input, size, out, &o.error);
    fuzz_allocator.doomed = 0;
    o.allocations = fuzz_allocator.made;
    FUZZ_REQUIRE(fclose(out) == 0);
    gt_scratch_trim();
    FUZZ_REQUIRE(fuzz_allocator.held == held);
    return o;
}

static const char *text_of(const outcome *o) {
    return o->status ? o->error.message : o->text;
}

static void show(const gt_text *input) {
    outcome o = run(gt_text_string(input), input->size, 0);
    fputs(text_of(&o), stdout);
    __real_free(o.text);
}

/* The interpreter's first line stays. */
static void mutate(const gt_text *input, int count) {
    size_t budget = input->size + 2048;
    size_t kept = target == fuzz_interpreter ? strcspn(input->data, "\n") + 1 : 0;
    bool is_text = strlen(input->data) == input->size && target != fuzz_names;
    char *mutant = malloc(budget);
    int accepted = 0;
    for (int i = 0; i < count; i++) {
        unsigned seed = (unsigned)gt_hash_bytes(&i, sizeof i).low;
        size_t size = input->size;
        memcpy(mutant, input->data, size + 1);
        for (int changes = 1 + i % 3; changes > 0; changes--)
            if (is_text)
                size = kept + fuzz_mutate_text(mutant + kept, size - kept, budget - kept,
                                               input->data, input->size, &seed);
            else if (i % 2)
                fuzz_mutate_offset(mutant, size, &seed);
            else
                mutant[(size_t)rand_r(&seed) % size] = (char)rand_r(&seed);
        size = i % 16 == 15 ? kept + (size_t)rand_r(&seed) % (size - kept + 1) : size;
        FUZZ_REQUIRE(gt_file_write("mutant", mutant, size));
        outcome o = run(mutant, size, 0);
        accepted += o.status == GT_OK;
        __real_free(o.text);
    }
    printf("%d", accepted);
    free(mutant);
}

static void note_chain(long number) {
    void *calls[LONGEST_CHAIN] = {0};
    backtrace(calls, LONGEST_CHAIN);
    for (int i = 0; i < LONGEST_CHAIN; i++) { /* alike wherever it and its libraries are loaded */
        uintptr_t offset = (uintptr_t)calls[i] - (uintptr_t)__executable_start;
        calls[i] =
            offset < (uintptr_t)etext - (uintptr_t)__executable_start ? (void *)offset : NULL;
    }
    bool *is_known = &is_chain_known[gt_hash_bytes(calls, sizeof calls).low % CHAINS];
    if (number < MOST_ALLOCATIONS)
        is_first_of_chain[number] = !*is_known;
    *is_known = true;
}

/* A failure must be told as a lack of memory, or make no difference. The cache may compile again.
 */
static void starve(const gt_text *input, bool samples) {
    fuzz_fix_schedule();
    fuzz_allocator.notify = samples ? note_chain : NULL;
    outcome fed = run(input->data, input->size, 0);
    fuzz_allocator.notify = NULL;
    long tried = 0;
    for (long doomed = 1; doomed <= fed.allocations && doomed < MOST_ALLOCATIONS; doomed++) {
        if (samples && !is_first_of_chain[doomed])
            continue;
        tried++;
        fprintf(stderr, "\rallocation %ld: ", doomed);
        outcome o = run(input->data, input->size, doomed);
        const char *told = o.status ? o.error.message : "";
        if (!strstr(told, "out of host memory") && !strstr(told, "out of memory") &&
            !strstr(told, "passed over") && strcmp(text_of(&o), text_of(&fed)) != 0) {
            fprintf(stderr, "its failure gave\n%s\nin place of\n%s\n", text_of(&o), text_of(&fed));
            exit(EXIT_FAILURE);
        }
        __real_free(o.text);
    }
    printf("%ld", tried);
    __real_free(fed.text);
}

int main(int count, char **words) {
    FUZZ_REQUIRE(count > 2);
    target = fuzz_find_target(words[1]);
    fuzz_backend();
    for (int i = 3; i < count; i++) {
        fprintf(stderr, "\n%s\n", words[i]);
        gt_text input = {0};
        FILE *file = fopen(words[i], "r");
        FUZZ_REQUIRE(file && gt_file_read_to_end(fileno(file), &input) && fclose(file) == 0);
        if (strcmp(words[2], "show") == 0)
            show(&input);
        else if (*words[2] == 's')
            starve(&input, strcmp(words[2], "sample") == 0);
        else
            mutate(&input, atoi(words[2]));
        putchar('\0');
        gt_text_free(&input);
    }
    return 0;
}
