//! benchrun's plugin for native threads and SIMD.
