//! Which node serves a name, on a standalone server, a Sentinel group or a cluster.
//!
//! The types here may read, register and retire nodes in the [`NodeTable`]. Whatever touches a
//! connection or a request is returned as an [`Effect`], which the deployment applies.

mod channel_table;
mod cluster;
mod discovery;
mod effect;
pub(super) mod explain;
mod layout;
mod node_table;
mod primary_check;
#[cfg(feature = "cli")]
mod primary_slots;
mod primary_status;
mod request_slot;
mod retry_queue;
mod sentinel;
mod slot_map;
#[cfg(test)]
mod tests;

pub(super) use channel_table::ChannelTable;
pub(super) use effect::Effect;
pub(super) use layout::Layout;
pub(super) use node_table::NodeTable;
pub(super) use primary_check::PrimaryCheckTable;
#[cfg(feature = "cli")]
pub(crate) use primary_slots::list_primary_slots;
pub(super) use request_slot::compute_request_slot;
pub(super) use retry_queue::RetryQueue;
