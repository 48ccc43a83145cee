// One pass of a radix sort from the low end, by the byte at `shift`. Group g has the keys from
// g * chunk on. It sorts each tile in local memory, so that equal digits are written side by side.
//
// The table defines TILE. ITEMS should be odd, which keeps work-items in different memory banks,
// and must be under 16, so that a count of them fits four bits.
#include "../gpu.h"
#include "key.h"

#define ITEMS (TILE / GROUP)
#define DIGITS_EACH (DIGITS / GROUP)

// How many keys the tile that starts at `tile` has.
DEVICE u32 keys_in(u64 tile, u64 n) { return n - tile < TILE ? n - tile : TILE; }

#define FOR_EACH_TILE(tile) \
    for (u64 tile = group_x() * chunk; tile < n && tile < (group_x() + 1) * chunk; tile += TILE)

// Every GROUP-th key of a tile. Past its `count` they are the largest, which a stable sort leaves
// at the end.
DEVICE void load_keys(GLOBAL const T *from, u32 count, Bits *keys) {
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 at = i * GROUP + local_x();
        keys[i] = at < count ? BITS_OF(from[at]) : ~(Bits)0;
    }
}

KERNEL count_digits(u64 n, u64 chunk, u32 shift, GLOBAL const T *RESTRICT from,
                    GLOBAL u32 *RESTRICT counts) {
    SHARED u32 seen[DIGITS];
    for (u32 digit = local_x(); digit < DIGITS; digit += GROUP) seen[digit] = 0;
    local_barrier();
    FOR_EACH_TILE(tile) {
        Bits keys[ITEMS];
        u32 count = keys_in(tile, n);
        load_keys(from + tile, count, keys);
        UNROLL for (u32 i = 0; i < ITEMS; i++) {
            if (i * GROUP + local_x() < count) local_atomic_add(seen + DIGIT(keys[i], shift), 1);
        }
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

// A count for each value of four bits. Word w has that of w in its low half, and of w + 8 above.
typedef struct {
    u32 words[8];
} Tally;

DEVICE Tally add_tallies(Tally left, Tally right) {
    UNROLL for (u32 w = 0; w < 8; w++) right.words[w] += left.words[w];
    return right;
}

DEFINE_GROUP_SCAN(tally_before, Tally, add_tallies)
DEFINE_GROUP_SCAN(count_before, u32, PLUS)

// A stable sort of `sorted` by the four bits at `shift`. `scratch` has 8 * GROUP words.
DEVICE void sort_by_nibble(LOCAL Bits *sorted, u32 shift, LOCAL u32 *scratch) {
    Bits keys[ITEMS];
    // Four bits for each value, and then for each key: how many before it here have its value.
    u64 seen = 0, ranks = 0;
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        keys[i] = sorted[local_x() * ITEMS + i];
        u32 field = 4 * (DIGIT(keys[i], shift) % 16);
        ranks |= (seen >> field & 15) << 4 * i;
        seen += (u64)1 << field;
    }
    Tally mine, none, all;
    UNROLL for (u32 w = 0; w < 8; w++) {
        mine.words[w] = ((u32)seen >> 4 * w & 15) | ((u32)(seen >> 32) >> 4 * w & 15) << 16;
        none.words[w] = 0;
    }
    Tally before = tally_before(mine, none, &all, (LOCAL Tally *)scratch);

    // The values from 8 up start after all the lower ones.
    u32 starts = 0;
    UNROLL for (u32 w = 0; w < 8; w++) starts += all.words[w] << 16;
    // Registers cannot be indexed by a key, so each work-item keeps a column of `scratch`.
    UNROLL for (u32 w = 0; w < 8; w++) {
        scratch[w * GROUP + local_x()] = starts + before.words[w];
        starts += all.words[w];
    }
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 value = DIGIT(keys[i], shift) % 16;
        u32 start = scratch[value % 8 * GROUP + local_x()] >> value / 8 * 16 & 0xffff;
        sorted[start + (u32)(ranks >> 4 * i & 15)] = keys[i];
    }
    local_barrier();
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

KERNEL scatter_digits(u64 n, u64 chunk, u32 shift, GLOBAL const u32 *RESTRICT counts,
                      GLOBAL const T *RESTRICT from, GLOBAL T *RESTRICT to) {
    SHARED Bits sorted[TILE];
    SHARED u32 places[DIGITS];
    SHARED u32 scratch[8 * GROUP];
    find_places(counts, places, scratch);
    FOR_EACH_TILE(tile) {
        Bits keys[ITEMS];
        u32 count = keys_in(tile, n);
        load_keys(from + tile, count, keys);
        UNROLL for (u32 i = 0; i < ITEMS; i++) sorted[i * GROUP + local_x()] = keys[i];
        local_barrier();
        for (u32 low = 0; low < 8; low += 4) sort_by_nibble(sorted, shift + low, scratch);
        write_runs(sorted, count, shift, places, to);
    }
}
