//! Redis as a backend.

mod batcher;
mod connection;
mod deployment;
mod request_table;
mod server_error;
mod slots;
mod topology;

#[cfg(feature = "cli")]
pub(crate) use self::{connection::ServerSummary, slots::compute_slot, topology::list_primary_slots};
pub(super) use deployment::Deployment;
