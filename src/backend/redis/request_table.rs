//! The pending requests of one deployment, and the event queues that its nodes write to.

use crate::{
    Address, Error, Millis,
    protocol::{BackendEvent, BackendRequest, Operation, Origin, Outcome, RequestId, Response},
    resp::Value,
};
use slotmap::SlotMap;
use std::{collections::VecDeque, num::NonZeroU64, ops::Index};

/// The delays between this many retries add up to more than `MAX_HANDOVER_DELAY`. After that, no
/// release grants the lock to the queue entry that a cancelled waiter leaves behind.
const MAX_QUEUE_RELEASE_RETRIES: u32 = 6;

/// A request with no outcome yet. It is resent until it has one, or is abandoned.
#[derive(Debug)]
pub(crate) struct PendingRequest {
    request: BackendRequest,
    origin: Origin,
    state: RequestState,
    node_index: Option<u16>,
    slot: u16,
    sent_at: Millis,
    /// Plus one, which keeps the record in a smaller class of allocation.
    indeterminate_since: Option<NonZeroU64>,
    /// Set after its batch was rejected as a whole.
    is_batching_disabled: bool,
    is_asking: bool,
    retry_count: u32,
    last_error: Option<Error>,
    /// Whether `BackendEvent::Retrying` has been queued for it.
    is_retry_reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RequestState {
    Unwritten,
    Written,
    /// It has run, and the replicas have yet to acknowledge it.
    Unconfirmed,
    /// Written, and not to be written again.
    Abandoned,
}

/// Identifies a command that a deployment sends to learn its topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TopologyQuery {
    Slots,
    Primary,
    Replicas,
    Sentinels,
    /// An observer's view of a primary.
    PrimaryStatus,
}

/// An event from a node to its deployment.
#[derive(Debug)]
pub(crate) enum NodeEvent {
    /// The request must be routed again. `redirect` is the target of an `ASK` reply.
    Reroute {
        id: RequestId,
        redirect: Option<Address>,
    },
    /// A slot has a new owner.
    Moved(u16, Address),
    QueryReply(TopologyQuery, Result<Value, Error>),
    /// The payload of a sentinel's `+switch-master` message.
    PrimarySwitched(String),
    /// The known topology may be out of date.
    TopologyStale,
    /// An endpoint that was taken for a standalone server is a cluster node.
    ClusterDetected,
}

/// Owns the pending requests and their retry state. It knows no transport.
#[derive(Debug, Default)]
pub(crate) struct RequestTable {
    requests: SlotMap<RequestId, Box<PendingRequest>>,
    events: VecDeque<BackendEvent>,
    node_events: VecDeque<(usize, NodeEvent)>,
}

impl PendingRequest {
    pub(crate) fn request(&self) -> &BackendRequest {
        &self.request
    }

    pub(super) fn origin(&self) -> Origin {
        self.origin
    }

    pub(crate) fn state(&self) -> RequestState {
        self.state
    }

    /// The index of the node that has it, or last had it.
    pub(crate) fn node_index(&self) -> Option<usize> {
        self.node_index.map(usize::from)
    }

    pub(crate) fn slot(&self) -> u16 {
        self.slot
    }

    /// When it was last written.
    pub(crate) fn sent_at(&self) -> Millis {
        self.sent_at
    }

    pub(crate) fn last_error(&self) -> Option<&Error> {
        self.last_error.as_ref()
    }

    /// When the first copy whose effect is unknown was written.
    pub(crate) fn indeterminate_since(&self) -> Option<Millis> {
        self.indeterminate_since.map(|since| since.get() - 1)
    }

    /// Whether it is sent after `ASKING`, to the node that is importing its slot.
    pub(crate) fn is_asking(&self) -> bool {
        self.is_asking
    }

    /// Whether a missing hold is evidence that the server has lost data.
    pub(crate) fn suspects_data_loss(&self) -> bool {
        // An extension can be overtaken by its release, and a quorum member may never have granted.
        matches!(self.origin, Origin::Lease(_))
            && self.state != RequestState::Abandoned
            && matches!(
                self.request.operation,
                Operation::Renew { suspects_data_loss } if suspects_data_loss || self.is_retry_reported
            )
    }

    /// Whether it may share a script call with other requests.
    pub(super) fn is_batchable(&self) -> bool {
        !self.is_batching_disabled && !self.is_asking
    }

    pub(super) fn disable_batching(&mut self) {
        self.is_batching_disabled = true;
    }

    /// Takes the refusal of a script whose keys are on different nodes. A release that keeps getting
    /// it goes on without the queue's key, if its kind allows that.
    pub(super) fn record_cross_slot(&mut self) {
        if self.retry_count >= MAX_QUEUE_RELEASE_RETRIES {
            self.request.convert_to_plain_release();
        }
    }

    pub(super) fn set_node_index(&mut self, node_index: usize) {
        self.node_index = node_index.try_into().ok();
    }

    /// Forgets its node and any `ASK` redirection.
    pub(crate) fn clear_route(&mut self) {
        (self.is_asking, self.node_index) = (false, None);
    }

    pub(crate) fn set_slot(&mut self, slot: u16) {
        self.slot = slot;
    }

    pub(crate) fn mark_asking(&mut self) {
        self.is_asking = true;
    }

    pub(crate) fn mark_written(&mut self, now: Millis) {
        (self.state, self.sent_at) = (RequestState::Written, now);
    }

    pub(crate) fn mark_indeterminate(&mut self) {
        self.indeterminate_since.get_or_insert(NonZeroU64::MIN.saturating_add(self.sent_at));
    }

    /// Returns the new count.
    pub(crate) fn increment_retry_count(&mut self) -> u32 {
        self.retry_count += 1;
        self.retry_count
    }

    pub(super) fn is_acquire(&self) -> bool {
        matches!(self.request.operation, Operation::Acquire(_))
    }

    pub(super) fn is_renewal(&self) -> bool {
        matches!(self.request.operation, Operation::Renew { .. })
    }
}

impl Index<RequestId> for RequestTable {
    type Output = PendingRequest;

    fn index(&self, id: RequestId) -> &PendingRequest {
        &self.requests[id]
    }
}

impl RequestTable {
    pub(crate) fn insert(&mut self, request: BackendRequest, origin: Origin) -> RequestId {
        self.requests.insert(Box::new(PendingRequest {
            request,
            origin,
            state: RequestState::Unwritten,
            node_index: None,
            slot: 0,
            sent_at: 0,
            indeterminate_since: None,
            is_batching_disabled: false,
            is_asking: false,
            retry_count: 0,
            last_error: None,
            is_retry_reported: false,
        }))
    }

    pub(crate) fn get(&self, id: RequestId) -> Option<&PendingRequest> {
        self.requests.get(id).map(Box::as_ref)
    }

    pub(crate) fn get_mut(&mut self, id: RequestId) -> Option<&mut PendingRequest> {
        self.requests.get_mut(id).map(Box::as_mut)
    }

    pub(crate) fn contains(&self, id: RequestId) -> bool {
        self.requests.contains_key(id)
    }

    pub(crate) fn len(&self) -> usize {
        self.requests.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Removes a request, and queues its response.
    pub(crate) fn complete(&mut self, id: RequestId, outcome: Outcome) {
        let Some(pending) = self.requests.remove(id) else { return };
        let event = BackendEvent::Response(Response {
            id,
            origin: pending.origin,
            outcome,
            sent: pending.sent_at,
            is_indeterminate: pending.indeterminate_since.is_some(),
        });
        // Queue renewal results before acquire results.
        if pending.is_renewal() { self.events.push_front(event) } else { self.events.push_back(event) }
    }

    /// Completes a request as soon as its effect is known, or can never be.
    pub(crate) fn abandon(&mut self, id: RequestId) {
        let Some(pending) = self.get_mut(id) else { return };
        match pending.state {
            RequestState::Written | RequestState::Abandoned => {
                return pending.state = RequestState::Abandoned;
            }
            RequestState::Unconfirmed => pending.mark_indeterminate(),
            RequestState::Unwritten => {}
        }
        self.complete(id, Outcome::Dropped);
    }

    /// Makes a request ready to be written again. Returns false if it has completed instead.
    pub(crate) fn mark_for_retry(&mut self, id: RequestId, error: Option<&Error>) -> bool {
        let Some(pending) = self.get_mut(id) else { return false };
        if pending.state == RequestState::Abandoned {
            self.complete(id, Outcome::Dropped);
            return false;
        }
        pending.state = RequestState::Unwritten;
        if let Some(error) = error {
            pending.last_error = Some(error.clone());
            self.report_retry(id, error);
        }
        true
    }

    /// As `mark_for_retry`, for a request whose connection has closed before its outcome was known.
    pub(super) fn mark_interrupted(&mut self, id: RequestId, error: Option<&Error>) -> bool {
        // One that is unwritten has been rejected, and is being rerouted.
        let Some(pending) = self.get_mut(id).filter(|pending| pending.state != RequestState::Unwritten)
        else {
            return false;
        };
        pending.mark_indeterminate();
        self.mark_for_retry(id, error)
    }

    /// Records that a request has run and awaits the replicas. An abandoned one completes instead.
    pub(super) fn mark_unconfirmed(&mut self, id: RequestId) {
        let Some(pending) = self.get_mut(id) else { return };
        if std::mem::replace(&mut pending.state, RequestState::Unconfirmed) == RequestState::Abandoned {
            self.abandon(id);
        }
    }

    /// Tells the engine that a renewal has failed, once however often it is retried.
    pub(crate) fn report_retry(&mut self, id: RequestId, error: &Error) {
        if let Some(pending) = self.requests.get_mut(id)
            && pending.is_renewal()
            && !std::mem::replace(&mut pending.is_retry_reported, true)
        {
            self.events.push_back(BackendEvent::Retrying(pending.origin, error.clone()));
        }
    }

    /// Fails a request, unless it is a renewal, which is retried until its lease ends.
    /// Returns whether it is to be retried.
    pub(crate) fn reject(&mut self, id: RequestId, error: &Error) -> bool {
        if self.get(id).is_some_and(PendingRequest::is_renewal) {
            return self.mark_for_retry(id, Some(error));
        }
        self.complete(id, Outcome::Failed(error.clone()));
        false
    }

    /// Queues an event for the engine.
    pub(crate) fn push_event(&mut self, event: BackendEvent) {
        self.events.push_back(event);
    }

    pub(crate) fn poll_event(&mut self) -> Option<BackendEvent> {
        self.events.pop_front()
    }

    /// The number of events that the engine has yet to take.
    pub(super) fn count_events(&self) -> usize {
        self.events.len()
    }

    pub(super) fn push_node_event(&mut self, node_index: usize, event: NodeEvent) {
        self.node_events.push_back((node_index, event));
    }

    /// The next event for the deployment, with the index of the node that queued it.
    pub(crate) fn poll_node_event(&mut self) -> Option<(usize, NodeEvent)> {
        self.node_events.pop_front()
    }

    /// Whether either queue has an event.
    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty() || !self.node_events.is_empty()
    }

    pub(crate) fn has_events_from(&self, node_index: usize) -> bool {
        self.node_events.iter().any(|(sender, _)| *sender == node_index)
    }
}
