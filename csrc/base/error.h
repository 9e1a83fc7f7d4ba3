/* How a function fails: it returns a status and fills a gt_error that its caller owns.
 * An error holds no pointers, so it needs no freeing and can cross to another process. */
#pragma once

typedef enum {
    GT_OK,
    GT_ERROR_MEMORY,      /* the host ran out of memory */
    GT_ERROR_COMPILE,     /* the user's source was rejected */
    GT_ERROR_ARGUMENT,    /* the caller's input is wrong; nothing ran */
    GT_ERROR_LAUNCH,      /* past a limit of the device */
    GT_ERROR_BACKEND,     /* the toolkit, the driver, the system or we ourselves failed */
    GT_ERROR_UNSUPPORTED, /* a feature that we lack */
    GT_ERROR_INTERRUPTED, /* the caller asked to stop waiting */
} gt_status;

typedef struct {
    gt_status status;
    char message[2048];
} gt_error;

void gt_error_format(gt_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Fills `error` and yields `code`: `return GT_FAIL(error, GT_ERROR_LAUNCH, "%d blocks", n);` */
#define GT_FAIL(error, code, ...)                                                                  \
    (gt_error_format((error), __VA_ARGS__), (error)->status = (code), (code))

#define GT_FAIL_MEMORY(error) GT_FAIL(error, GT_ERROR_MEMORY, "out of host memory")

/* Returns from the calling function if `call` fails. Only for use where nothing needs freeing. */
#define GT_TRY(call)                                                                               \
    do {                                                                                           \
        gt_status tried = (call);                                                                  \
        if (tried != GT_OK)                                                                        \
            return tried;                                                                          \
    } while (0)
