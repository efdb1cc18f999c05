//! The engine's JavaScript bindings; `js/driver/` is the other half.
//!
//! The results of acquires and releases, lease losses, socket actions and events are returned by
//! each turn as one array of numbers. Every other call returns a promise. No user code is called.
//!
//! The build writes the TypeScript declarations of these bindings to `js/generated/`.

mod arguments;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod convert;
mod core;
mod heap;
mod promises;
mod records;

pub use self::core::Core;
pub use arguments::{Mode, QueryType};
pub use records::{LoadFlag, RecordType};

use wasm_bindgen::prelude::*;

/// Makes a panic throw an `Error` with its message and source location, instead of a bare trap.
#[wasm_bindgen(start, private)]
fn install_panic_hook() {
    std::panic::set_hook(Box::new(|info| wasm_bindgen::throw_str(&info.to_string())));
}

// The types that `Tsify` generates refer to this alias.
#[wasm_bindgen(typescript_custom_section)]
const MILLIS_DECLARATION: &str = "export type Millis = number;";
