//! The standard `OnceCell::get_or_try_init` is not stable yet, so this stands in for it.

use std::cell::OnceCell;

use benchrun_api::Result;

pub fn get_or_try_init<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
