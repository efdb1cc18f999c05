//! Arguments that JavaScript passes as numbers.

use crate::{Kind, Millis, Query};
use wasm_bindgen::prelude::*;

/// What an acquire does if the name is held.
#[wasm_bindgen]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Waits, and then fails with `TIMEOUT`.
    Require,
    /// Waits only if `wait` is given, and then returns null.
    Try,
    /// Returns null at once. `wait` only limits the time to reach the server.
    Probe,
}

/// A `Query` without its argument.
#[wasm_bindgen]
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "documented on Query")]
pub enum QueryType {
    Ready,
    Inspect,
    ForceRelease,
    Set,
    Add,
    Drain,
    Delete,
    Count,
}

impl QueryType {
    pub(super) fn to_query(self, amount: i64, limit: u32) -> Query {
        match self {
            Self::Ready => Query::Ready,
            Self::Inspect => Query::Inspect { limit },
            Self::ForceRelease => Query::ForceRelease,
            Self::Set => Query::Set(amount),
            Self::Add => Query::Add(amount),
            Self::Drain => Query::Drain,
            Self::Delete => Query::Delete,
            Self::Count => Query::Count,
        }
    }
}

const _: () = {
    let mut index = 0;
    while index < Kind::ALL.len() {
        assert!(Kind::ALL[index] as usize == index, "Kind::ALL must be in declaration order");
        index += 1;
    }
};

/// Panics if `discriminant` is not a value of the generated enum.
pub(super) fn decode_kind(discriminant: u8) -> Kind {
    Kind::ALL[usize::from(discriminant)]
}

/// A negative `duration` selects the default.
pub(super) fn decode_duration(duration: f64) -> Option<Millis> {
    (duration >= 0.0).then_some(duration as Millis)
}

/// As [`decode_duration`], saturating at `u32::MAX`.
pub(super) fn decode_duration_u32(duration: f64) -> Option<u32> {
    (duration >= 0.0).then_some(duration as u32)
}
