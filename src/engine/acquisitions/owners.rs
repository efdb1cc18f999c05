//! The acquisitions that name an owner, by name and owner.

use super::super::{api::Id, hold::Owner, local_queues::QueueId};
use crate::{IdMap, Map};
use foldhash::fast::FixedState;

pub(super) struct OwnerIndex {
    calls: Map<(QueueId, Owner), Vec<Id>>,
    /// Each call's index in its list.
    indices: IdMap<usize>,
}

impl OwnerIndex {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self { calls: Map::with_hasher(hasher), indices: IdMap::default() }
    }

    pub(super) fn get_calls(&self, queue: QueueId, owner: &Owner) -> &[Id] {
        self.calls.get(&(queue, owner.clone())).map_or(&[], Vec::as_slice)
    }

    pub(super) fn insert(&mut self, queue: QueueId, owner: &Owner, id: Id) {
        let calls = self.calls.entry((queue, owner.clone())).or_default();
        self.indices.insert(id, calls.len());
        calls.push(id);
    }

    /// Does nothing if `id` is not listed.
    pub(super) fn remove(&mut self, queue: QueueId, owner: &Owner, id: Id) {
        let key = (queue, owner.clone());
        let (Some(index), Some(calls)) = (self.indices.remove(&id), self.calls.get_mut(&key)) else { return };
        calls.swap_remove(index);
        if let Some(&moved) = calls.get(index) {
            self.indices.insert(moved, index);
        } else if calls.is_empty() {
            self.calls.remove(&key);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }
}
