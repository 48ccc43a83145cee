// INLINE marks a function that OpenCL entries call.
//
// Rusticl crashes on some calls that are left as calls. But Oclgrind does not know the aliasing
// hints that inlining leaves behind, and its target is SPIR, as is that of Intel's runtime.
#if defined(__SPIR__) && !defined(__INTEL_LLVM_COMPILER)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
