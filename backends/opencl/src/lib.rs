//! benchrun's plugin for OpenCL devices.
