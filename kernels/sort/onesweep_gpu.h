// A radix sort from the low end that counts all its digits in one pass over the keys, and then moves
// them in one pass for each byte (Onesweep: Adinets and Merrill, 2022).
//
// Group g has tile g, and learns how many keys of each digit the earlier tiles have by decoupled
// look-back. As in ../scan/look_back_gpu.h, it counts a tile itself rather than wait for it.
#include "tile_gpu.h"

#define PASSES T_BYTES

// This is the most groups that leave the scatter registers enough not to spill.
#define RESIDENT (T_BYTES == 8 ? 3 : 4)

// The state of a digit in a tile is one word, which starts as 0 and only rises. It has a status in
// its top two bits. Under them is the count in that tile, or else the place just past those keys.
#define TOTAL (1u << 30)
#define PREFIX (2u << 30)
#define COUNT_OF(state) ((state) % TOTAL)

// A state is tried this often. A group publishes its counts before it sorts its tile and looks back,
// so the earlier groups have had a good while already.
#define TRIES 32

// A work-item looks after DIGITS_EACH consecutive digits.
#define FOR_OWN_DIGITS(i) UNROLL for (u32 i = 0; i < DIGITS_EACH; i++)
#define OWN_DIGIT(i) (local_x() * DIGITS_EACH + (i))

// The states of a pass begin with those of an empty tile before the first, which say where each
// digit starts. So every walk back ends at a prefix.
DEVICE GLOBAL u32 *states_of_pass(GLOBAL u32 *all_states, u32 tiles, u32 pass) {
    return all_states + (u64)pass * (tiles + 1) * DIGITS;
}

DEVICE GLOBAL u32 *state_of(GLOBAL u32 *states, u32 tile, u32 digit) {
    return states + ((u64)tile + 1) * DIGITS + digit;
}

// Adds up each pass's digits in the states of its empty tile.
KERNEL count_all_digits(u64 n, u32 tiles, GLOBAL const T *RESTRICT x, GLOBAL u32 *all_states) {
    SHARED u32 seen[PASSES * DIGITS];
    for (u32 at = local_x(); at < PASSES * DIGITS; at += GROUP) seen[at] = 0;
    local_barrier();
    for (u64 tile = (u64)group_x() * TILE; tile < n; tile += (u64)groups_x() * TILE) {
        Bits keys[ITEMS];
        u32 count = keys_in(tile, n);
        load_keys(x + tile, count, keys);
        for (u32 pass = 0; pass < PASSES; pass++) {
            count_keys(keys, count, 8 * pass, seen + pass * DIGITS);
        }
    }
    local_barrier();
    for (u32 at = local_x(); at < PASSES * DIGITS; at += GROUP) {
        GLOBAL u32 *total = states_of_pass(all_states, tiles, at / DIGITS) + at % DIGITS;
        if (seen[at] > 0) global_atomic_add(total, seen[at]);
    }
}

// Group g turns the totals of pass g into the places where its digits start.
KERNEL find_starts(u32 tiles, GLOBAL u32 *all_states) {
    SHARED u32 scratch[GROUP_SCRATCH];
    GLOBAL u32 *totals = states_of_pass(all_states, tiles, group_x());
    u32 sum = 0, all;
    FOR_OWN_DIGITS(i) sum += totals[OWN_DIGIT(i)];
    u32 start = count_before(sum, 0, &all, scratch);
    FOR_OWN_DIGITS(i) {
        u32 total = totals[OWN_DIGIT(i)];
        totals[OWN_DIGIT(i)] = PREFIX | start;
        start += total;
    }
}

// Loads a tile, counts its digits into `seen`, and publishes those counts.
DEVICE void count_tile(u64 n, u32 tile, u32 shift, GLOBAL const T *from, Bits *keys,
                       LOCAL u32 *seen, GLOBAL u32 *states) {
    u32 count = keys_in((u64)tile * TILE, n);
    load_keys(from + (u64)tile * TILE, count, keys);
    FOR_OWN_DIGITS(i) seen[OWN_DIGIT(i)] = 0;
    local_barrier();
    count_keys(keys, count, shift, seen);
    local_barrier();
    FOR_OWN_DIGITS(i) {
        global_atomic_max(state_of(states, tile, OWN_DIGIT(i)), TOTAL | seen[OWN_DIGIT(i)]);
    }
}

// Adds a digit's counts in the first `left` tiles, with the empty one, to `before`. Returns 0 once it
// has them all, or else how many are left when it meets one that has published nothing.
DEVICE u32 walk_back(GLOBAL u32 *states, u32 digit, u32 left, u32 *before) {
    for (u32 tries = 0; left > 0 && tries < TRIES;) {
        u32 state = global_atomic_load(states + (u64)(left - 1) * DIGITS + digit);
        *before += COUNT_OF(state);
        tries = state == 0 ? tries + 1 : 0;
        left = state >= PREFIX ? 0 : left - (state != 0);
    }
    return left;
}

KERNEL_RESIDENT(RESIDENT) scatter_pass(u64 n, u32 pass, GLOBAL u32 *all_states,
                                       GLOBAL const T *RESTRICT from, GLOBAL T *RESTRICT to) {
    SHARED Bits sorted[TILE];
    SHARED u32 seen[DIGITS];
    SHARED u32 scratch[8 * GROUP];
    SHARED u32 most_left;
    GLOBAL u32 *states = states_of_pass(all_states, groups_x(), pass);
    u32 shift = 8 * pass, own[DIGITS_EACH], before[DIGITS_EACH], left[DIGITS_EACH];
    Bits keys[ITEMS];
    count_tile(n, group_x(), shift, from, keys, seen, states);
    FOR_OWN_DIGITS(i) {
        // Without `volatile`, PoCL 7.1 repeats this load where `own` is used, after `seen` has changed.
        own[i] = ((volatile LOCAL u32 *)seen)[OWN_DIGIT(i)];
        before[i] = 0;
        left[i] = group_x() + 1;
    }
    if (local_x() == 0) most_left = 0;
    sort_tile(keys, shift, sorted, scratch);

    // Each digit walks back as far as it can. The group then counts the latest tile that holds one up.
    u32 waiting;
    do {
        FOR_OWN_DIGITS(i) {
            left[i] = walk_back(states, OWN_DIGIT(i), left[i], before + i);
            if (left[i] > 0) local_atomic_max(&most_left, left[i]);
        }
        local_barrier();
        waiting = most_left;
        local_barrier();
        if (waiting > 0) {
            if (local_x() == 0) most_left = 0;
            count_tile(n, waiting - 2, shift, from, keys, seen, states);
        }
    } while (waiting > 0);

    // `seen` gets how far each digit's keys move from their places in `sorted`, which may wrap.
    u32 sum = 0, all;
    FOR_OWN_DIGITS(i) {
        global_atomic_max(state_of(states, group_x(), OWN_DIGIT(i)), PREFIX | (before[i] + own[i]));
        sum += own[i];
    }
    u32 start = count_before(sum, 0, &all, scratch);
    FOR_OWN_DIGITS(i) {
        seen[OWN_DIGIT(i)] = before[i] - start;
        start += own[i];
    }
    local_barrier();
    for (u32 at = local_x(); at < keys_in((u64)group_x() * TILE, n); at += GROUP) {
        to[seen[DIGIT(sorted[at], shift)] + at] = KEY_OF(sorted[at]);
    }
}
