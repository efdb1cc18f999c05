//! Tests of the crate's public API against mock servers. They share one binary to save link time.
#![cfg(not(target_arch = "wasm32"))]

mod parsers;
mod regressions;
mod resp;
#[path = "../../support/mod.rs"]
mod support;
mod turn_budget;
