//! The invariants. A violation is a panic whose message starts with the name of the check.

mod completions;
mod exemptions;
mod grants;
mod leaks;
mod storage;
pub(crate) mod waiting;
