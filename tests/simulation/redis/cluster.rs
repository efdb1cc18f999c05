//! Cluster slots, redirections, and key-by-key slot migration.

use super::{Deployment, EPOCH, HOST, MS, Micros, NodeId, SECOND, bulk, error, store::Bytes};
use leasehold::resp::Value;
use std::collections::BTreeMap;

const SLOT_COUNT: usize = 16_384;
static CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_XMODEM);

pub(crate) fn get_slot(key: &[u8]) -> usize {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..rest.iter().position(|&byte| byte == b'}')?]).filter(|tag| !tag.is_empty())
    });
    usize::from(CRC.checksum(tag.unwrap_or(key))) % SLOT_COUNT
}

/// The migration state of a command's slot on the node that executes it.
#[derive(Clone, Copy, Default)]
pub(crate) enum SlotState {
    #[default]
    Stable,
    Migrating,
    Importing,
}

pub(crate) struct Slots {
    /// The first slot of each range, and its group.
    ranges: BTreeMap<usize, usize>,
    /// The slot being migrated, and its target group.
    pub migration: Option<(usize, usize)>,
}

impl Slots {
    pub(crate) fn new(group_count: usize) -> Self {
        Self {
            ranges: (0..group_count).map(|group| (group * SLOT_COUNT / group_count, group)).collect(),
            migration: None,
        }
    }

    pub(crate) fn get_owner(&self, slot: usize) -> usize {
        *self.ranges.range(..=slot).next_back().expect("a range starts at 0").1
    }
}

impl Deployment {
    fn create_redirection(&self, code: &str, node: NodeId, slot: usize, group: usize) -> Value {
        error(format!("{code} {slot} {HOST}:{}", self.nodes[node].view[group] + 1))
    }

    /// The MOVED error for a key or shard channel that `node` does not own in its view.
    pub(super) fn get_moved_error(&self, node: NodeId, key: &[u8]) -> Option<Value> {
        let (slots, slot) = (self.slots.as_ref()?, get_slot(key));
        let group = slots.get_owner(slot);
        (self.nodes[node].view[group] != node).then(|| self.create_redirection("MOVED", node, slot, group))
    }

    /// Returns the slot's state if `node` may execute a command on `keys`, and otherwise the error
    /// reply.
    pub(super) fn check_slot(&self, node: NodeId, keys: &[Bytes], asking: bool) -> Result<SlotState, Value> {
        let (Some(slots), Some(first)) = (&self.slots, keys.first()) else { return Ok(SlotState::Stable) };
        let slot = get_slot(first);
        if keys.iter().any(|key| get_slot(key) != slot) {
            return Err(error("CROSSSLOT Keys in request don't hash to the same slot"));
        }
        let missing = keys.iter().filter(|&key| !self.nodes[node].store.keys.contains_key(key)).count();
        let try_again = || Err(error("TRYAGAIN Multiple keys request during rehashing of slot"));
        match (
            self.get_moved_error(node, first),
            slots.migration.filter(|&(migrating_slot, _)| migrating_slot == slot),
        ) {
            (None, None) => Ok(SlotState::Stable),
            (None, Some(_)) if missing == 0 => Ok(SlotState::Migrating),
            (None, Some((_, to))) if missing == keys.len() => {
                Err(self.create_redirection("ASK", node, slot, to))
            }
            (None, Some(_)) => try_again(),
            (Some(_), Some((_, to))) if asking && self.primaries[to] == node => {
                if missing > 0 && keys.iter().any(|key| key != first) {
                    try_again()
                } else {
                    Ok(SlotState::Importing)
                }
            }
            (Some(moved), _) => Err(moved),
        }
    }

    /// Migrates one key. If none remains, reassigns the slot and returns true.
    pub(crate) fn migrate(&mut self, now: Micros, random_index: usize) -> bool {
        let Some(slots) = &mut self.slots else { return true };
        let Some((slot, to)) = slots.migration else { return true };
        let (source, target) = (self.primaries[slots.get_owner(slot)], self.primaries[to]);
        let store = &mut self.nodes[source].store;
        let remaining_keys: Vec<Bytes> =
            store.keys.keys().filter(|key| get_slot(key) == slot).cloned().collect();
        if let Some((key, entry)) = remaining_keys
            .get(random_index % remaining_keys.len().max(1))
            .and_then(|key| store.keys.remove_entry(key))
        {
            self.nodes[target].store.keys.insert(key.clone(), entry);
            for node in [source, target] {
                self.nodes[node].store.written.push(key.clone());
                self.replicate(now, node);
            }
            return false;
        }
        slots.ranges.insert(slot + 1, slots.get_owner(slot + 1));
        slots.ranges.insert(slot, to);
        slots.migration = None;
        let evicted = store
            .subscribers
            .extract_if(.., |(channel, _)| channel.sharded && get_slot(&channel.name) == slot);
        for (channel, conn) in evicted.collect::<Vec<_>>() {
            self.reply(conn, &Value::Push(vec![bulk("sunsubscribe"), bulk(channel.name), Value::Int(0)]));
        }
        true
    }

    pub(super) fn describe_slots(&self, queried_node: NodeId) -> Value {
        let ranges = &self.slots.as_ref().expect("protocol: CLUSTER was sent to a standalone server").ranges;
        let ends = ranges.keys().copied().skip(1).chain([SLOT_COUNT]);
        let describe =
            |node| Value::List(vec![bulk(HOST), Value::Int(node as i64 + 1), bulk(format!("id{node}"))]);
        let range = |((&first, &group), end): ((&usize, &usize), usize)| {
            let primary = self.nodes[queried_node].view[group];
            let replicas = self
                .get_members(group)
                .filter(|&node| node != primary && self.nodes[node].down_since.is_none());
            let bounds = [first, end - 1].map(|slot| Value::Int(slot as i64));
            Value::List(
                bounds.into_iter().chain([primary].into_iter().chain(replicas).map(describe)).collect(),
            )
        };
        Value::List(ranges.iter().zip(ends).map(range).collect())
    }

    pub(super) fn describe_nodes(&self, now: Micros, queried_node: NodeId) -> Value {
        let line = |node: NodeId| {
            let (flags, slots) = match self.nodes[queried_node].view.contains(&node) {
                true if self.failed_primary == Some(node) => ("master,fail", " 0"),
                true => ("master", " 0"),
                false => ("slave", ""),
            };
            let pong = (EPOCH + self.get_last_pong_time(now, node)) / MS;
            let ping = if self.get_last_pong_time(now, node) + SECOND <= now { pong + 1_000 } else { 0 };
            format!("id{node} {HOST}:{}@1 {flags} - {ping} {pong} 1 connected{slots}\n", node + 1)
        };
        bulk((0..self.nodes.len()).map(line).collect::<String>())
    }
}
