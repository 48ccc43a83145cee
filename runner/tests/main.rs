//! Tests of the real binary, as users run it.

mod catalogue;
mod commands;
mod comparing;
mod custom;
mod faults;
mod gates;
mod own_kernels;
mod reports;
mod sparse;
mod specs;
mod support;
mod survival;
