use serde::{Deserialize, Serialize};

/// A synchronizer, or one side of it. Its rules are in `primitives/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "wasm", wasm_bindgen::prelude::wasm_bindgen)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// An exclusive lock.
    Lock,
    /// An exclusive lock that shares its tokens with Redisson's counter.
    Fenced,
    /// An exclusive lock granted in order of arrival.
    Fair,
    /// The shared side of a read-write lock.
    Read,
    /// The exclusive side of a read-write lock.
    Write,
    /// Leased permits.
    Semaphore,
    /// Permits without an owner.
    Permits,
    /// A count-down latch.
    Latch,
}
