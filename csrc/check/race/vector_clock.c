#include "check/race/vector_clock.h"

struct gt_vector_clock {
    uint32_t holders;
    uint32_t time, latest; /* of this node, and of any within it */
    gt_vector_clock *halves[2];
};

static gt_vector_clock *hold(gt_vector_clock *node) {
    if (node)
        node->holders++;
    return node;
}

static void release(gt_vector_clocks *clocks, gt_vector_clock *node) {
    if (!node || --node->holders)
        return;
    release(clocks, node->halves[0]);
    release(clocks, node->halves[1]);
    node->halves[0] = clocks->spare;
    clocks->spare = node;
}

static uint32_t later(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static bool is_flat(const gt_vector_clock *node) {
    return node && node->time == node->latest;
}

/* Takes over the holds on the halves. */
static gt_vector_clock *make(gt_vector_clocks *clocks, uint32_t time, gt_vector_clock *low,
                             gt_vector_clock *high) {
    if (is_flat(low) && is_flat(high) && low->time == high->time) {
        time = later(time, low->time);
        release(clocks, low);
        release(clocks, high);
        low = high = NULL;
    }
    gt_vector_clock *node = clocks->spare;
    if (node)
        clocks->spare = node->halves[0];
    else if (!(node = gt_arena_allocate(clocks->arena, sizeof *node)))
        return NULL;
    *node = (gt_vector_clock){
        1, time, later(time, later(low ? low->latest : 0, high ? high->latest : 0)), {low, high}};
    return node;
}

bool gt_vector_clock_knows(const gt_vector_clocks *clocks, const gt_vector_clock *clock,
                           uint64_t key, uint32_t time) {
    for (unsigned bit = clocks->key_bits; clock && clock->latest >= time;
         clock = clock->halves[key >> --bit & 1])
        if (clock->time >= time)
            return true;
    return false;
}

void gt_vector_clock_drop(gt_vector_clocks *clocks, gt_vector_clock **clock) {
    release(clocks, *clock);
    *clock = NULL;
}

/* `floor` is the time that an outer node gives. Where one side has it all, that side is the result.
 */
static gt_vector_clock *join(gt_vector_clocks *clocks, gt_vector_clock *a, gt_vector_clock *b,
                             uint32_t floor) {
    a = a && a->latest > floor ? a : NULL;
    b = b && b->latest > floor ? b : NULL;
    if (!a || !b || a == b)
        return hold(a ? a : b);
    uint32_t time = later(a->time, b->time);
    gt_vector_clock *low = join(clocks, a->halves[0], b->halves[0], later(time, floor));
    gt_vector_clock *high = join(clocks, a->halves[1], b->halves[1], later(time, floor));
    gt_vector_clock *const sides[] = {b, a};
    for (int i = 0; i < 2; i++) {
        if (sides[i]->time == time && sides[i]->halves[0] == low && sides[i]->halves[1] == high) {
            release(clocks, low);
            release(clocks, high);
            return hold(sides[i]);
        }
    }
    return make(clocks, time, low, high);
}

void gt_vector_clock_merge(gt_vector_clocks *clocks, gt_vector_clock **clock,
                           gt_vector_clock *other) {
    if (!other || other == *clock)
        return;
    gt_vector_clock *joined = join(clocks, *clock, other, 0);
    release(clocks, *clock);
    *clock = joined;
}

static gt_vector_clock *raised(gt_vector_clocks *clocks, gt_vector_clock *node, unsigned bits,
                               uint64_t key, unsigned span_bits, uint32_t time) {
    static const gt_vector_clock empty;
    const gt_vector_clock *old = node ? node : &empty;
    if (old->time >= time)
        return hold(node);
    if (bits == span_bits)
        return make(clocks, time, join(clocks, old->halves[0], NULL, time),
                    join(clocks, old->halves[1], NULL, time));
    unsigned side = key >> (bits - 1) & 1;
    gt_vector_clock *halves[2];
    halves[side] = raised(clocks, old->halves[side], bits - 1, key, span_bits, time);
    if (halves[side] == old->halves[side]) {
        release(clocks, halves[side]);
        return hold(node);
    }
    halves[!side] = hold(old->halves[!side]);
    return make(clocks, old->time, halves[0], halves[1]);
}

void gt_vector_clock_raise(gt_vector_clocks *clocks, gt_vector_clock **clock, uint64_t key,
                           unsigned span_bits, uint32_t time) {
    gt_vector_clock *result = raised(clocks, *clock, clocks->key_bits, key, span_bits, time);
    release(clocks, *clock);
    *clock = result;
}
