//! The sockets to one server. A [`Node`] sequences these parts, each of which owns its state:
//!
//! | Part | State |
//! | --- | --- |
//! | `Pool` | The open `Connection`s and their deadlines |
//! | `Health` | The last connection error, and the backoff before the next dial |
//! | `RequestQueue` | Unwritten requests, and the permits to block a connection in `WAIT` |
//! | `Handshake` | The protocol version, the login, and the `KeyspaceCheck` |
//! | `Subscriptions` | The channels |
//! | `ServerStatus` | What `INFO` has shown: `ReplicaTracker`, `Guards`, `StalePrimaryDetector` |
//!
//! A part holds no reference to another. It returns a `Fault` or a decision, and queues outcomes and
//! events through a `NodeScope`. A `Writer` and a `Reader` borrow the parts for one write or read.

mod confirmation;
mod fallback;
mod guards;
mod handshake;
mod health;
mod info;
mod keyspace;
mod node;
mod pool;
mod probe;
mod queue;
mod reader;
mod replicas;
mod restart;
mod routing;
mod scope;
mod silence;
mod socket;
mod stale_primary;
mod status;
mod subscriptions;
#[cfg(feature = "cli")]
mod summary;
mod writer;

pub(crate) use node::{Node, WriteContext};
pub(crate) use restart::MAX_STARTUP_DELAY;
pub(crate) use scope::NodeRole;
#[cfg(feature = "cli")]
pub(crate) use summary::ServerSummary;
