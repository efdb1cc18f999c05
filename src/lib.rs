//! The engine of leasehold: distributed locks on Redis, as a state machine with no I/O.
//!
//! It has no sockets, clocks or threads. Its host tells it what has happened and what the time
//! is, and asks it what to do; see [`Engine`].
//!
//! Imports run one way: `engine` uses `backend`, which uses `primitives`, which uses `protocol`,
//! which uses [`resp`].
//!
//! Nothing that a user or a server sends may cause a panic. Indexing by one of the engine's own
//! keys can, and that is a bug.

mod backend;
mod config;
mod engine;
mod error;
mod event;
mod lease;
mod message;
mod primitives;
mod protocol;
pub mod resp;
pub mod semaphore;
mod time;
#[cfg(feature = "wasm")]
pub mod wasm;

pub use config::{Address, Config, Endpoint, Replicas, RestartGuard, Servers};
pub use engine::{Completion, Engine, Id, Load, MAX_CALLS, Query, Request, Resumed};
pub use error::{Code, Error};
pub use event::{Counters, Event, Feature, Gauges, Histogram, Stats};
pub use primitives::MAX_LEASED_PERMITS;
pub use protocol::{Action, Credentials, HolderReport, Kind, LinkId, Output, Report};
pub use time::Millis;

// Fixed hashers, as the engine has no randomness but the host's. Maps that fill with users'
// names are seeded from it.
type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;
type IdMap<V> = std::collections::HashMap<Id, V, rustc_hash::FxBuildHasher>;
type Set<K> = std::collections::HashSet<K, foldhash::fast::FixedState>;
