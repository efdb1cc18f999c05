//! The contract between the engine and a store: requests, their outcomes, and the [`Backend`]
//! trait. It imports no other module of the engine's.

mod backend;
mod constants;
mod context;
mod holder;
mod kind;
mod outcome;
mod queue;
mod request;

pub(crate) use backend::{Backend, BackendEvent, Capabilities, Origin, RequestId, Response};
pub(crate) use constants::{MAX_HANDOVER_DELAY, RECEIPT_TTL, WAITER_TTL};
pub(crate) use context::Context;
pub use context::{Action, Credentials, LinkId};
pub(crate) use holder::Holder;
pub use kind::Kind;
pub(crate) use outcome::{AbsenceStatus, Busy, Outcome, RetryTrigger};
pub use outcome::{HolderReport, Output, Report};
pub(crate) use queue::{Notice, Position, QueueMode};
pub(crate) use request::{
    AcquireArguments, BackendRequest, Command, Operation, StorageHint, TokenReservation,
};
