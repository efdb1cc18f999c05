//! The library that the fuzz targets link to.

mod harness;
#[path = "../support/mod.rs"]
mod support;

pub use harness::{RunStats, Target, run};
