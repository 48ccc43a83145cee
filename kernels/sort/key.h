// Keys as unsigned bits, in the same order. `u32` and `u64` must be defined.

#if T_BYTES == 8
typedef u64 Bits;
#else
typedef u32 Bits;
#endif

#define KEY_BITS (8 * T_BYTES)

// Flipping the sign bit puts the negative keys first.
#define FLIPPED ((Bits)((T)-1 < (T)1) << (KEY_BITS - 1))
#define BITS_OF(key) ((Bits)(key) ^ FLIPPED)
#define KEY_OF(bits) ((T)((bits) ^ FLIPPED))

#define DIGITS 256
#define DIGIT(bits, shift) ((u32)((bits) >> (shift)) % DIGITS)
