/* What libFuzzer calls. FUZZ_TARGET names the target, and FUZZ_DONOR a file of lines of PTX. */
#include "targets.h"

#include "base/file.h"

#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t budget);

static fuzz_target *target;
static FILE *nowhere;
static gt_text donor;

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    target = fuzz_find_target(getenv("FUZZ_TARGET"));
    const char *path = getenv("FUZZ_DONOR");
    FILE *file = path ? fopen(path, "r") : NULL;
    FUZZ_REQUIRE(file && gt_file_read_to_end(fileno(file), &donor) && fclose(file) == 0);
    FUZZ_REQUIRE((nowhere = fopen("/dev/null", "w")));
    fuzz_backend();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gt_error error;
    fuzz_run(target, data, size, nowhere, &error);
    return 0;
}

/* The interpreter's setting bounds its work, and so is left alone. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t budget, unsigned seed) {
    const uint8_t *newline = target == fuzz_interpreter ? memchr(data, '\n', size) : NULL;
    size_t kept = newline ? (size_t)(newline - data) + 1 : 0;
    bool is_text = target != fuzz_names && target != fuzz_compare && !memchr(data, '\0', size);
    if (size >= budget || kept == size)
        return LLVMFuzzerMutate(data, size, budget);
    if (*data == 0x7f && rand_r(&seed) % 2) {
        fuzz_mutate_offset((char *)data, size, &seed);
        return size;
    }
    if (!is_text || rand_r(&seed) % (target == fuzz_interpreter ? 16 : 2) == 0)
        return kept + LLVMFuzzerMutate(data + kept, size - kept, budget - kept);
    data[size] = '\0';
    return kept + fuzz_mutate_text((char *)data + kept, size - kept, budget - kept, donor.data,
                                   donor.size, &seed);
}
