//! A cluster's primaries, for the commands of the command line that visit each of them.

use super::cluster::parse_slot_range;
use crate::{Address, resp::Value};
use serde::Serialize;
use tsify::Tsify;

/// A primary of a cluster, and the slots that it serves.
#[derive(Debug, Serialize, Tsify)]
pub(crate) struct PrimarySlots {
    /// `host:port`. The host is empty if the node has not announced one.
    address: String,
    /// The first and the last slot of each range.
    ranges: Vec<(u16, u16)>,
}

/// Groups a reply to `CLUSTER SLOTS` by primary. Returns `None` if an entry is unusable.
pub(crate) fn list_primary_slots(reply: &Value) -> Option<Vec<PrimarySlots>> {
    let unknown_sender = Address { host: "".into(), port: 0 };
    let mut primaries: Vec<PrimarySlots> = Vec::new();
    for entry in reply.items() {
        let entry = parse_slot_range(entry, &unknown_sender)?;
        let (address, range) = (entry.primary.to_string(), entry.slots.into_inner());
        match primaries.iter_mut().find(|primary| primary.address == address) {
            Some(primary) => primary.ranges.push(range),
            None => primaries.push(PrimarySlots { address, ranges: vec![range] }),
        }
    }
    Some(primaries)
}
