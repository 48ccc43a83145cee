// One pass of a radix sort from the low end, by the byte at `shift`. Group g has the keys from
// g * chunk on.
#include "tile_gpu.h"

// This is the most groups that leave the scatter registers enough not to spill.
#define RESIDENT 3

#define FOR_EACH_TILE(tile) \
    for (u64 tile = group_x() * chunk; tile < n && tile < (group_x() + 1) * chunk; tile += TILE)

KERNEL count_digits(u64 n, u64 chunk, u32 shift, GLOBAL const T *RESTRICT from,
                    GLOBAL u32 *RESTRICT counts) {
    SHARED u32 seen[DIGITS];
    for (u32 digit = local_x(); digit < DIGITS; digit += GROUP) seen[digit] = 0;
    local_barrier();
    FOR_EACH_TILE(tile) {
        Bits keys[ITEMS];
        u32 count = keys_in(tile, n);
        load_keys(from + tile, count, keys);
        count_keys(keys, count, shift, seen);
    }
    local_barrier();
    for (u32 digit = local_x(); digit < DIGITS; digit += GROUP) {
        counts[group_x() * DIGITS + digit] = seen[digit];
    }
}

// Adds to each chunk's counts those of the chunks before it. `slices` work-items share a digit.
KERNEL scan_counts(u32 chunks, u32 slices, GLOBAL u32 *counts) {
    SHARED u32 sums[GROUP];
    u32 width = GROUP / slices, column = local_x() % width, slice = local_x() / width;
    u32 begin = chunks * slice / slices, end = chunks * (slice + 1) / slices;
    counts += group_x() * width + column;
    u32 sum = 0;
    for (u32 at = begin; at < end; at++) sum += counts[at * DIGITS];
    sums[local_x()] = sum;
    local_barrier();
    sum = 0;
    for (u32 earlier = 0; earlier < slice; earlier++) sum += sums[earlier * width + column];
    for (u32 at = begin; at < end; at++) {
        sum += counts[at * DIGITS];
        counts[at * DIGITS] = sum;
    }
}

// Where this group's first key of each digit goes.
DEVICE void find_places(GLOBAL const u32 *counts, LOCAL u32 *places, LOCAL u32 *scratch) {
    GLOBAL const u32 *totals = counts + (groups_x() - 1) * DIGITS;
    u32 first = local_x() * DIGITS_EACH, mine = 0, all;
    for (u32 digit = first; digit < first + DIGITS_EACH; digit++) mine += totals[digit];
    u32 place = count_before(mine, 0, &all, scratch);
    for (u32 digit = first; digit < first + DIGITS_EACH; digit++) {
        places[digit] = place + (group_x() > 0 ? counts[(group_x() - 1) * DIGITS + digit] : 0);
        place += totals[digit];
    }
}

// Writes each run of a digit at that digit's place, and moves the place past it. Meanwhile a place
// is less by its run's start, and may wrap.
DEVICE void write_runs(LOCAL const Bits *sorted, u32 count, u32 shift, LOCAL u32 *places,
                       GLOBAL T *to) {
    u32 starts_run = 0;
    for (u32 i = 0, at = local_x(); at < count; i++, at += GROUP) {
        u32 digit = DIGIT(sorted[at], shift);
        if (at > 0 && digit != DIGIT(sorted[at - 1], shift)) {
            places[digit] -= at;
            starts_run |= 1u << i;
        }
    }
    local_barrier();
    for (u32 at = local_x(); at < count; at += GROUP) {
        to[places[DIGIT(sorted[at], shift)] + at] = KEY_OF(sorted[at]);
    }
    local_barrier();
    for (u32 at = local_x(); starts_run != 0; starts_run >>= 1, at += GROUP) {
        if (starts_run & 1) places[DIGIT(sorted[at - 1], shift)] += at;
    }
    if (local_x() == 0) places[DIGIT(sorted[count - 1], shift)] += count;
    local_barrier();
}

KERNEL_RESIDENT(RESIDENT) scatter_digits(u64 n, u64 chunk, u32 shift,
                                         GLOBAL const u32 *RESTRICT counts,
                                         GLOBAL const T *RESTRICT from, GLOBAL T *RESTRICT to) {
    SHARED Bits sorted[TILE];
    SHARED u32 places[DIGITS];
    SHARED u32 scratch[8 * GROUP];
    find_places(counts, places, scratch);
    FOR_EACH_TILE(tile) {
        Bits keys[ITEMS];
        u32 count = keys_in(tile, n);
        load_keys(from + tile, count, keys);
        sort_tile(keys, shift, sorted, scratch);
        write_runs(sorted, count, shift, places, to);
    }
}
