//! A cluster's shards, and the primary of each slot.

use crate::backend::redis::slots::SLOT_COUNT;
use std::ops::RangeInclusive;

#[derive(Default)]
pub(super) struct SlotMap {
    /// For each slot, the node index of its primary. Empty if none is known.
    slot_primaries: Vec<Option<u16>>,
    primaries: Vec<usize>,
    /// One for each of `primaries`.
    shards: Vec<Shard>,
}

pub(super) struct Shard {
    /// The cluster's id for the primary.
    pub primary_id: String,
    pub first_slot: u16,
    pub replicas: Vec<usize>,
}

impl SlotMap {
    pub(super) fn find_primary(&self, slot: u16) -> Option<usize> {
        self.slot_primaries.get(usize::from(slot))?.map(usize::from)
    }

    pub(super) fn get_primaries(&self) -> &[usize] {
        &self.primaries
    }

    pub(super) fn find_primary_id(&self, node_index: usize) -> Option<&str> {
        Some(&self.shards[self.primaries.iter().position(|&primary| primary == node_index)?].primary_id)
    }

    pub(super) fn contains_node(&self, node_index: usize) -> bool {
        self.primaries.contains(&node_index) || self.is_replica(node_index)
    }

    fn is_replica(&self, node_index: usize) -> bool {
        self.shards.iter().any(|shard| shard.replicas.contains(&node_index))
    }

    pub(super) fn add_shard(&mut self, primary: usize, shard: Shard) {
        self.primaries.push(primary);
        self.shards.push(shard);
    }

    pub(super) fn assign_slots(&mut self, slots: RangeInclusive<u16>, primary: usize) {
        self.slot_primaries.resize(SLOT_COUNT, None);
        if let Some(entries) =
            self.slot_primaries.get_mut(usize::from(*slots.start())..=usize::from(*slots.end()))
        {
            entries.fill(u16::try_from(primary).ok());
        }
    }

    /// Forgets each slot's primary. The shards are kept, to detect failovers.
    pub(super) fn clear_slots(&mut self) {
        self.slot_primaries.clear();
    }

    /// The former and the new primary of each shard that has failed over between `self` and `next`.
    pub(super) fn find_failovers(&self, next: &Self) -> impl Iterator<Item = (usize, usize)> {
        let is_promoted = |index: &usize| next.primaries.contains(index) && !self.primaries.contains(index);
        let shards = self.primaries.iter().zip(&self.shards);
        shards.filter(|(primary, _)| !next.primaries.contains(primary)).filter_map(
            move |(&primary, shard)| {
                // A replica that joined after `self` was read is identified by the slots that it took over.
                let slot_primary =
                    next.find_primary(shard.first_slot).filter(|&index| !self.is_replica(index));
                Some((primary, shard.replicas.iter().copied().chain(slot_primary).find(is_promoted)?))
            },
        )
    }
}
