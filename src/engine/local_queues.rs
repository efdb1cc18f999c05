//! One first-in first-out queue per name, so that only one of this client's calls at a time
//! contends in the store for an exclusive lock.

use super::api::Id;
use crate::{
    IdMap, Map,
    primitives::{Family, QUEUE_CAPACITY},
    protocol::{Kind, RequestId},
    semaphore::{Semaphore, WaiterId, Waiters},
};
use foldhash::fast::FixedState;
use slotmap::{Key, SlotMap};
use std::rc::Rc;

slotmap::new_key_type! {
    pub(super) struct QueueId;
}

pub(super) struct LocalQueues {
    /// Boxed, since a table that doubles wastes memory in proportion to the size of its rows.
    queues: SlotMap<QueueId, Box<Queue>>,
    ids: Map<(Family, Rc<str>), QueueId>,
    waiters: Waiters<Wakeup>,
    /// By queue: the calls that wait for an attempt or a release to end, but not for a holder.
    non_waiting: IdMap<Vec<(Id, WaiterId)>>,
}

struct Queue {
    key: (Family, Rc<str>),
    permits: Semaphore,
    slot_count: u32,
    occupant: Option<Occupant>,
}

/// A reference to a queue, and the permits that its owner has or waits for. It must be given back
/// to [`LocalQueues::leave`]. The default one refers to no queue.
#[derive(Default)]
pub(super) struct QueueSlot {
    queue: QueueId,
    permits: u32,
    waiter: Option<WaiterId>,
}

/// What has last taken a queue's permits without holding a lease. It explains a queued call's timeout.
#[derive(Clone, Copy)]
pub(super) enum Occupant {
    Acquisition(Id),
    Release(RequestId),
}

#[derive(Clone, Copy)]
pub(super) enum Wakeup {
    /// The call has its permits.
    Admit(Id),
    /// The call's owner may hold the name.
    Reenter(Id),
}

impl QueueSlot {
    pub(super) fn queue(&self) -> QueueId {
        self.queue
    }

    pub(super) fn permits(&self) -> u32 {
        self.permits
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::take(self)
    }

    /// Moves one permit, if it has any, to `other`, which is in the same queue.
    pub(super) fn transfer_permit(&mut self, other: &mut Self) {
        let permits = self.permits.min(1);
        self.permits -= permits;
        (other.permits, other.waiter) = (permits, None);
    }
}

impl LocalQueues {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self {
            queues: SlotMap::with_key(),
            ids: Map::with_hasher(hasher),
            waiters: Waiters::default(),
            non_waiting: IdMap::default(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.queues.len()
    }

    pub(super) fn find_queue(&self, kind: Kind, name: &Rc<str>) -> Option<QueueId> {
        self.ids.get(&(kind.family(), name.clone())).copied()
    }

    /// A slot with no permits in the queue of `name`.
    pub(super) fn create_slot(&mut self, kind: Kind, name: &Rc<str>) -> QueueSlot {
        let queue = *self.ids.entry((kind.family(), name.clone())).or_insert_with_key(|key| {
            self.queues.insert(Box::new(Queue {
                key: key.clone(),
                permits: Semaphore::new(QUEUE_CAPACITY),
                slot_count: 0,
                occupant: None,
            }))
        });
        self.queues[queue].slot_count += 1;
        QueueSlot { queue, ..QueueSlot::default() }
    }

    /// Takes `permits` for the call `id`. If it returns false, [`Wakeup::Admit`] follows.
    pub(super) fn take_permits(
        &mut self,
        id: Id,
        slot: &mut QueueSlot,
        permits: u64,
        will_wait: bool,
    ) -> bool {
        let queue = &mut self.queues[slot.queue];
        (slot.permits, slot.waiter) = (permits as u32, None);
        if queue.permits.try_acquire(permits) {
            return true;
        }
        let waiter = queue.permits.enqueue(&mut self.waiters, permits, Wakeup::Admit(id));
        slot.waiter = Some(waiter);
        if !will_wait {
            self.non_waiting.entry(slot.queue.data().as_ffi()).or_default().push((id, waiter));
        }
        false
    }

    /// Queues [`Wakeup::Reenter`] for a slot that has no permits.
    pub(super) fn schedule_reentry(&mut self, id: Id, slot: &mut QueueSlot) {
        slot.waiter = Some(self.waiters.defer(Wakeup::Reenter(id)));
    }

    /// Returns the slot's permits or cancels its wait. Returns whether that removed the queue.
    pub(super) fn leave(&mut self, slot: QueueSlot) -> bool {
        let Some(queue) = self.queues.get_mut(slot.queue) else { return false };
        if slot.waiter.and_then(|waiter| queue.permits.cancel(&mut self.waiters, waiter)).is_none() {
            queue.permits.release(&mut self.waiters, slot.permits.into());
        }
        queue.slot_count -= 1;
        let is_unused = queue.slot_count == 0;
        if is_unused {
            self.ids.remove(&queue.key);
            self.queues.remove(slot.queue);
            self.take_non_waiting(slot.queue);
        }
        is_unused
    }

    pub(super) fn poll_wakeup(&mut self) -> Option<Wakeup> {
        self.waiters.poll_woken()
    }

    pub(super) fn has_wakeups(&self) -> bool {
        self.waiters.has_woken()
    }

    pub(super) fn has_waiters(&self, queue: QueueId) -> bool {
        self.queues.get(queue).is_some_and(|queue| queue.permits.has_waiters())
    }

    pub(super) fn get_first_waiter(&self, queue: QueueId) -> Option<Id> {
        let (_, &(Wakeup::Admit(id) | Wakeup::Reenter(id))) =
            self.queues.get(queue)?.permits.first(&self.waiters)?;
        Some(id)
    }

    /// Whether `waiter` has yet to have its permits set aside.
    pub(super) fn is_queued(&self, waiter: WaiterId) -> bool {
        self.waiters.is_queued(waiter)
    }

    pub(super) fn has_non_waiting(&self, queue: QueueId) -> bool {
        self.non_waiting.contains_key(&queue.data().as_ffi())
    }

    /// Whether all the permits in use are the `leased_permits`, so that no attempt or release is pending.
    pub(super) fn is_settled(&self, queue: QueueId, leased_permits: u32) -> bool {
        self.queues
            .get(queue)
            .is_some_and(|queue| queue.permits.available() + u64::from(leased_permits) == QUEUE_CAPACITY)
    }

    /// Some of these calls may have ended or been admitted; see [`Self::is_queued`].
    pub(super) fn take_non_waiting(&mut self, queue: QueueId) -> Vec<(Id, WaiterId)> {
        self.non_waiting.remove(&queue.data().as_ffi()).unwrap_or_default()
    }

    pub(super) fn set_occupant(&mut self, slot: &QueueSlot, occupant: Occupant) {
        if slot.permits > 0 && !slot.queue.is_null() {
            self.queues[slot.queue].occupant = Some(occupant);
        }
    }

    pub(super) fn get_occupant(&self, queue: QueueId) -> Option<Occupant> {
        self.queues.get(queue)?.occupant
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queues.is_empty() && self.non_waiting.is_empty() && self.waiters.is_empty()
    }
}
