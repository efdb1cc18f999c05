//! An observer's report on a primary.

use super::sentinel::parse_server_address;
use crate::{Address, Millis, resp::Value};

pub(super) enum PrimaryStatus {
    /// It has failed or been replaced, or a failover is in progress.
    Deposed,
    /// A sentinel received its last ping reply `reply_age` ago.
    Pinged { reply_age: Millis },
    /// A cluster node received its last pong at `pong_time`, by that node's clock.
    Gossiped { pong_time: u64, is_reachable: bool },
}

/// Parses the reply to `SENTINEL master`.
pub(super) fn parse_sentinel_status(reply: &Value, primary: &Address) -> Option<PrimaryStatus> {
    let flags = reply.text_field("flags")?;
    if parse_server_address(reply)? != *primary || flags.contains("failover") || flags.contains("o_down") {
        return Some(PrimaryStatus::Deposed);
    }
    let reply_age = Millis::try_from(reply.field("last-ok-ping-reply")?.int()?).ok()?;
    (flags == "master").then_some(PrimaryStatus::Pinged { reply_age })
}

/// Parses the line for `primary_id` in the reply to `CLUSTER NODES`.
pub(super) fn parse_cluster_status(reply: &Value, primary_id: &str) -> Option<PrimaryStatus> {
    let line = reply.text()?.lines().find(|line| line.split(' ').next() == Some(primary_id))?;
    let fields: Vec<&str> = line.split(' ').take(9).collect();
    let [_, _, flags, _, ping_time, pong_time, _, link_state, slots @ ..] = fields.as_slice() else {
        return None;
    };
    if !flags.contains("master") || flags.contains("fail") || slots.is_empty() {
        return Some(PrimaryStatus::Deposed);
    }
    // `fail` is set only after `cluster-node-timeout`, so an unanswered ping also counts as unreachable.
    let is_reachable = *ping_time == "0" && *link_state == "connected";
    Some(PrimaryStatus::Gossiped { pong_time: pong_time.parse().ok()?, is_reachable })
}
