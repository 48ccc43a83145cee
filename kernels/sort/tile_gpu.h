// Sorts a tile of keys by one byte in local memory, so that equal digits can be written side by side.
//
// The table defines TILE. ITEMS should be odd, which keeps work-items in different memory banks,
// and must be under 16, so that a count of them fits four bits.
#include "../gpu.h"
#include "key.h"

#define ITEMS (TILE / GROUP)
#define DIGITS_EACH (DIGITS / GROUP)

// How many keys the tile that starts at `tile` has.
DEVICE u32 keys_in(u64 tile, u64 n) { return n - tile < TILE ? n - tile : TILE; }

// Every GROUP-th key of a tile. Past its `count` they are the largest, which a stable sort leaves
// at the end.
DEVICE void load_keys(GLOBAL const T *from, u32 count, Bits *keys) {
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        u32 at = i * GROUP + local_x();
        keys[i] = at < count ? BITS_OF(from[at]) : ~(Bits)0;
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

// Leaves `keys`, as `load_keys` gave them, in `sorted` in the order of the byte at `shift`.
DEVICE void sort_tile(const Bits *keys, u32 shift, LOCAL Bits *sorted, LOCAL u32 *scratch) {
    UNROLL for (u32 i = 0; i < ITEMS; i++) sorted[i * GROUP + local_x()] = keys[i];
    local_barrier();
    for (u32 low = 0; low < 8; low += 4) sort_by_nibble(sorted, shift + low, scratch);
}

// Adds the first `count` of `keys` to the counts of their digits.
DEVICE void count_keys(const Bits *keys, u32 count, u32 shift, LOCAL u32 *seen) {
    UNROLL for (u32 i = 0; i < ITEMS; i++) {
        if (i * GROUP + local_x() < count) local_atomic_add(seen + DIGIT(keys[i], shift), 1);
    }
}
