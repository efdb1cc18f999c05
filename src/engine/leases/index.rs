//! The live holds by name, and by name and owner.

use super::super::{
    hold::{Hold, Owner},
    local_queues::QueueId,
};
use crate::{IdMap, Map};
use foldhash::fast::FixedState;
use slotmap::{Key, SecondaryMap};
use smallvec::SmallVec;

slotmap::new_key_type! {
    pub(in crate::engine) struct HoldId;
}

type HoldList = SmallVec<[HoldId; 1]>;

pub(super) struct HoldIndex {
    by_queue: SecondaryMap<QueueId, QueueHolds>,
    /// Each hold's index in its queue's list, unless it is the first, as most are.
    indices: IdMap<usize>,
    by_owner: Map<(QueueId, Owner), HoldList>,
}

#[derive(Default)]
struct QueueHolds {
    holds: HoldList,
    /// The local queue's permits that these holds have.
    permits: u32,
}

impl HoldIndex {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self { by_queue: SecondaryMap::new(), indices: IdMap::default(), by_owner: Map::with_hasher(hasher) }
    }

    pub(super) fn reserve(&mut self, queue_count: usize) {
        self.by_queue.set_capacity(queue_count);
    }

    pub(super) fn get_holds(&self, queue: QueueId) -> &[HoldId] {
        self.by_queue.get(queue).map_or(&[], |entry| &entry.holds)
    }

    pub(super) fn get_owned_holds(&self, queue: QueueId, owner: &Owner) -> &[HoldId] {
        self.by_owner.get(&(queue, owner.clone())).map_or(&[], |holds| holds)
    }

    pub(super) fn count_permits(&self, queue: QueueId) -> u32 {
        self.by_queue.get(queue).map_or(0, |entry| entry.permits)
    }

    pub(super) fn insert(&mut self, id: HoldId, hold: &Hold, owner: Option<&Owner>) {
        let Some(entry) = self.by_queue.entry(hold.queue()).map(|entry| entry.or_default()) else { return };
        if !entry.holds.is_empty() {
            self.indices.insert(id.data().as_ffi(), entry.holds.len());
        }
        entry.holds.push(id);
        entry.permits += hold.slot().permits();
        if let Some(owner) = owner {
            self.by_owner.entry((hold.queue(), owner.clone())).or_default().push(id);
        }
    }

    /// `hold` and `owner` must be as they were inserted. Does nothing if `id` is not listed.
    pub(super) fn remove(&mut self, id: HoldId, hold: &Hold, owner: Option<&Owner>) {
        let index = self.indices.remove(&id.data().as_ffi()).unwrap_or(0);
        let Some(entry) =
            self.by_queue.get_mut(hold.queue()).filter(|entry| entry.holds.get(index) == Some(&id))
        else {
            return;
        };
        entry.holds.swap_remove(index);
        entry.permits -= hold.slot().permits();
        if let Some(&moved) = entry.holds.get(index) {
            match index {
                0 => self.indices.remove(&moved.data().as_ffi()),
                _ => self.indices.insert(moved.data().as_ffi(), index),
            };
        } else if entry.holds.is_empty() {
            self.by_queue.remove(hold.queue());
        }
        if let Some(key) = owner.map(|owner| (hold.queue(), owner.clone()))
            && let Some(holds) = self.by_owner.get_mut(&key)
        {
            holds.retain(|other| *other != id);
            if holds.is_empty() {
                self.by_owner.remove(&key);
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_queue.is_empty() && self.indices.is_empty() && self.by_owner.is_empty()
    }
}
