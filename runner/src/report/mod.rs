//! Reports: their rows, their files, and the summary that closes a run.

mod destination;
mod from_run;
mod row;
pub mod summary;

pub use destination::Destination;
pub use from_run::RunFacts;
pub use row::Row;
