//! A hold is this client's presence in the store under one holder id, from the first attempt to the
//! release. It moves by value from `AcquisitionTable` to `LeaseTable` to `ReleaseTable`.

use super::local_queues::{QueueId, QueueSlot};
use crate::{
    lease::{LeaseOptions, LeaseValidity},
    protocol::{BackendRequest, Busy, Holder, Kind, Operation, Response, StorageHint},
};
use std::rc::Rc;

/// A thin pointer, which keeps the records that contain it small.
pub(super) type Owner = Rc<String>;

pub(super) struct Hold {
    /// The key, prefix included.
    name: Rc<str>,
    options: LeaseOptions,
    holder: Holder,
    slot: QueueSlot,
    storage_hint: Option<StorageHint>,
    /// Whether the store may have granted anything to `holder`.
    may_exist: bool,
    /// Whether the store may have, or has had, `holder` registered as a waiter.
    may_be_registered: bool,
    /// Whether an earlier copy of a shared hold's acquire may have been granted, then force-released.
    may_have_placeholder: bool,
    has_sent_join: bool,
}

/// What the store has granted to a hold.
#[derive(Clone, Copy)]
pub(super) struct Grant {
    pub validity: LeaseValidity,
    pub token: u64,
    /// The tokens after `token` that are left for handovers.
    pub reserved_tokens: u32,
}

impl Hold {
    pub(super) fn new(name: Rc<str>, options: LeaseOptions, holder: Holder, slot: QueueSlot) -> Self {
        Self {
            name,
            options,
            holder,
            slot,
            storage_hint: None,
            may_exist: false,
            may_be_registered: false,
            may_have_placeholder: false,
            has_sent_join: false,
        }
    }

    pub(super) fn name(&self) -> &Rc<str> {
        &self.name
    }

    pub(super) fn options(&self) -> &LeaseOptions {
        &self.options
    }

    pub(super) fn kind(&self) -> Kind {
        self.options.kind
    }

    pub(super) fn holder(&self) -> Holder {
        self.holder
    }

    pub(super) fn queue(&self) -> QueueId {
        self.slot.queue()
    }

    pub(super) fn slot(&self) -> &QueueSlot {
        &self.slot
    }

    pub(super) fn slot_mut(&mut self) -> &mut QueueSlot {
        &mut self.slot
    }

    pub(super) fn create_request(&self, operation: Operation, ttl: u32) -> BackendRequest {
        let LeaseOptions { kind, permits, limit, adopt, replica_timeout, .. } = self.options;
        BackendRequest {
            name: self.name.clone(),
            kind,
            operation,
            holder: self.holder,
            ttl,
            permits,
            limit,
            adopt,
            replica_timeout,
            storage_hint: self.storage_hint,
        }
    }

    /// Records what earlier copies of an acquire may have left in the store.
    pub(super) fn record_acquire_response(&mut self, response: &Response) {
        self.may_exist |= response.is_indeterminate;
        self.may_be_registered |= response.is_indeterminate && self.has_sent_join;
        self.may_have_placeholder |= response.is_indeterminate && self.kind().allows_several_holders();
    }

    pub(super) fn mark_may_exist(&mut self) {
        self.may_exist = true;
    }

    pub(super) fn mark_join_sent(&mut self) {
        self.has_sent_join = true;
    }

    /// Records an acquire's refusal, which may have left it in a queue.
    pub(super) fn record_refusal(&mut self, busy: &Busy) {
        self.may_be_registered |= busy.position.is_some() || self.kind().queues_on_server();
    }

    /// Whether its release must go through the store's queue.
    pub(super) fn uses_queue(&self) -> bool {
        self.may_be_registered && self.kind().has_wait_queue()
    }

    /// A hold that has nothing, whose release only lets the store's queue act on the name being free.
    pub(super) fn to_follow_up(&self) -> Self {
        Self {
            may_be_registered: true,
            ..Self::new(self.name.clone(), self.options, self.holder, QueueSlot::default())
        }
    }

    pub(super) fn set_storage_hint(&mut self, storage_hint: Option<StorageHint>) {
        self.storage_hint = storage_hint;
    }

    pub(super) fn may_exist(&self) -> bool {
        self.may_exist
    }

    pub(super) fn may_have_placeholder(&self) -> bool {
        self.may_have_placeholder
    }

    /// Whether the store may have anything that a release would remove.
    pub(super) fn needs_release(&self) -> bool {
        (self.may_exist || self.may_be_registered) && !self.kind().has_read_only_acquire()
    }

    /// Continues as `holder`, and returns the previous identity to be released. That release then
    /// cannot remove a later grant. `may_be_revoked` makes it look for a placeholder too.
    pub(super) fn replace_holder(&mut self, holder: Holder, may_be_revoked: bool) -> Self {
        let next = Self::new(self.name.clone(), self.options, holder, self.slot.take());
        Self { may_exist: may_be_revoked, ..std::mem::replace(self, next) }
    }

    /// The hold that a forced release would have turned this one into, if it may have.
    pub(super) fn to_placeholder(&self) -> Option<Self> {
        let holder = self.holder.to_placeholder();
        (self.may_exist && self.kind().is_leased()).then(|| Self {
            may_be_registered: self.may_be_registered,
            ..Self::new(self.name.clone(), self.options, holder, QueueSlot::default())
        })
    }
}
