"""numba's options and cache, and SIMD vectors for compiled code."""
