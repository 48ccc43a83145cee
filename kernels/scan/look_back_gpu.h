// Decoupled look-back (Merrill and Garland, 2016), by which a scan reads its input once. Group g has
// tile g. It publishes its tile's total, and adds up those of the tiles before it, back to one that
// has published its whole prefix. Then it publishes its own prefix.
//
// No device promises that an earlier group runs while a later one waits. So a group that finds
// nothing after a few tries sums that tile itself (Smith, Levien and Owens, 2025).
//
// The source has defined the number type `Carry` and these:
//
// TILE_INPUTS, TILE_ARGUMENTS            the parameters that `sum_tile` needs, and their names
// Part sum_tile(TILE_INPUTS, u32 tile)   sums an earlier tile, as a whole group
// CARRY_OF(part)                         what a tile with that sum hands on
// RESTARTS(part)                         whether it hands on nothing of the tiles before it
//
// `states` starts as zeros, with STATE_WORDS words for each tile.

// OpenCL 1.2 orders nothing between groups but the atomics on one word. So each word of a state has
// 16 bits of the value under its own copy of the status, and a state counts only if those agree.
#define STATE_WORDS (sizeof(Carry) / 2)

// A state only rises through these. A helper's total may be rounded differently from the owner's, so
// the two have a status each, and their words never mix.
enum { NOTHING, HELPERS_TOTAL, OWN_TOTAL, PREFIX };

// The tiles that are looked at side by side, and how often each is tried. A try is a round trip to
// the last-level cache, so together they outlast the loading of a tile several times.
#define WINDOW 32
#define TRIES 32

typedef union {
    Carry value;
    u32 words[STATE_WORDS / 2];
} CarryBits;

DEVICE void publish(GLOBAL u32 *states, u32 tile, u32 status, Carry value) {
    if (local_x() > 0) return;
    CarryBits bits;
    bits.value = value;
    UNROLL for (u32 i = 0; i < STATE_WORDS; i++) {
        u32 piece = bits.words[i / 2] >> i % 2 * 16 & 0xffff;
        global_atomic_max(states + (u64)tile * STATE_WORDS + i, status << 16 | piece);
    }
}

// Returns a tile's status, and sets `value`.
DEVICE u32 read_state(GLOBAL u32 *states, u32 tile, Carry *value) {
    u32 words[STATE_WORDS];
    UNROLL for (u32 i = 0; i < STATE_WORDS; i++) {
        words[i] = global_atomic_load(states + (u64)tile * STATE_WORDS + i);
    }
    u32 status = words[0] >> 16;
    UNROLL for (u32 i = 1; i < STATE_WORDS; i++) status = words[i] >> 16 == status ? status : NOTHING;
    CarryBits bits;
    UNROLL for (u32 i = 0; i < STATE_WORDS / 2; i++) {
        bits.words[i] = (words[2 * i] & 0xffff) | words[2 * i + 1] << 16;
    }
    *value = bits.value;
    return status;
}

// A group shares this much local memory while it looks back.
typedef struct {
    Carry values[WINDOW];
    u32 statuses[WINDOW];
} LookBack;

// Returns what the tiles before this group's hand on, given this one's total.
DEVICE Carry look_back(TILE_INPUTS, GLOBAL u32 *states, Part own, LOCAL LookBack *shared) {
    publish(states, group_x(), RESTARTS(own) ? PREFIX : OWN_TOTAL, CARRY_OF(own));
    Carry before = 0;
    // The tiles before `left` have yet to be added.
    u32 left = group_x();
    while (left > 0) {
        if (local_x() < WINDOW && local_x() < left) {
            Carry value;
            u32 status = NOTHING;
            NO_UNROLL for (u32 i = 0; i < TRIES && status == NOTHING; i++) {
                status = read_state(states, left - 1 - local_x(), &value);
            }
            shared->statuses[local_x()] = status;
            shared->values[local_x()] = value;
        }
        local_barrier();
        bool is_missing = false;
        NO_UNROLL for (u32 i = 0; i < WINDOW && left > 0 && !is_missing; i++) {
            is_missing = shared->statuses[i] == NOTHING;
            if (is_missing) continue;
            before += shared->values[i];
            left = shared->statuses[i] == PREFIX ? 0 : left - 1;
        }
        local_barrier();
        if (is_missing) {
            Part total = sum_tile(TILE_ARGUMENTS, left - 1);
            if (!RESTARTS(total)) publish(states, left - 1, HELPERS_TOTAL, CARRY_OF(total));
            before += CARRY_OF(total);
            left = RESTARTS(total) ? 0 : left - 1;
        }
    }
    if (!RESTARTS(own)) publish(states, group_x(), PREFIX, before + CARRY_OF(own));
    return before;
}
