/* Adds two observers to a list, raises some events, and prints who heard each. */
#include "sim/observer.h"

#include <stdio.h>

typedef struct {
    gt_observer observer;
    const char *name;
} named;

static void end_block(gt_observer *observer, gt_cta *cta) {
    (void)cta;
    printf("%s: end_block\n", ((named *)observer)->name);
}

static void barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    (void)cta;
    printf("%s: barrier_open %u\n", ((named *)observer)->name, barrier);
}

int main(void) {
    named first = {{.end_block = end_block}, "first"};
    named second = {{.end_block = end_block, .barrier_open = barrier_open}, "second"};
    gt_observers observers = {0};
    gt_observers_add(&observers, &first.observer);
    gt_observers_add(&observers, &second.observer);
    GT_NOTIFY(&observers, start_block, NULL);
    GT_NOTIFY(&observers, barrier_open, NULL, 3);
    GT_NOTIFY(&observers, end_block, NULL);
    printf("observed: start_block %d, barrier_open %d\n", GT_IS_OBSERVED(&observers, start_block),
           GT_IS_OBSERVED(&observers, barrier_open));
    return 0;
}
