//! Tests of the real binary, as users run it.

mod commands;
mod gates;
mod reports;
mod sparse;
mod specs;
mod support;
