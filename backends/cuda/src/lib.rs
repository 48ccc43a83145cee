//! benchrun's plugin for CUDA devices.
