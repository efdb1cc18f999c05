//! The interface of a store.

use super::{BackendRequest, Context, Credentials, Holder, Kind, LinkId, Notice, Outcome};
use crate::{Error, Gauges, Millis};
use std::rc::Rc;

slotmap::new_key_type! {
    /// Identifies a request within the backend that accepted it.
    pub(crate) struct RequestId;
}

/// The record that submitted a request. A backend returns it with the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Acquisition(u64),
    Lease(u64),
    Release,
    Query(u64),
    Quorum(RequestId),
}

/// The end of a request.
#[derive(Debug)]
pub(crate) struct Response {
    pub id: RequestId,
    pub origin: Origin,
    pub outcome: Outcome,
    /// When the copy that was answered was sent.
    pub sent: Millis,
    /// Whether the store may have changed in a way that `outcome` does not show.
    pub is_indeterminate: bool,
}

#[derive(Debug)]
pub(crate) enum BackendEvent {
    Response(Response),
    /// A renewal has failed, and will be sent again.
    Retrying(Origin, Error),
    Subscribed(Rc<str>),
    Message(Rc<str>),
    /// For the waiter whose holder has this serial.
    Notice(u64, Notice),
    /// A connection or a primary has been lost, and leases may have been lost with it.
    ConnectionLost,
}

/// What the engine must know about a backend. It may change as servers fail or deny commands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capabilities {
    /// Whether subscriptions deliver messages. If not, waiters poll.
    pub has_notifications: bool,
    /// Whether a grant may wait for replicas, for up to its `replica_timeout`.
    pub has_replication_check: bool,
    /// Whether other clients can use the store. If not, it has no placeholders and loses no data.
    pub is_shared: bool,
    /// Whether a refused acquire can leave a hold behind, which must be undone before a retry.
    pub has_partial_grants: bool,
    /// Whether it keeps waiters in order of arrival; see [`QueueMode`](super::QueueMode).
    pub has_wait_queue: bool,
    /// Whether it runs `Operation::Command`.
    pub has_commands: bool,
    /// The longest that a server which has just started defers grants.
    pub max_startup_delay: Millis,
}

/// A store, as a state machine with no I/O.
///
/// A request is retried until it has an outcome or is abandoned, and then yields exactly one
/// [`BackendEvent::Response`]. In each turn the engine calls `advance`, takes events, submits
/// requests, and calls `flush`.
pub(crate) trait Backend {
    fn get_capabilities(&self, context: &Context) -> Capabilities;

    /// The kind with which to serve `kind`, or why `name` cannot be kept in this store.
    fn resolve_kind(&self, kind: Kind, name: &str) -> Result<Kind, Error>;

    fn submit(
        &mut self,
        now: Millis,
        request: BackendRequest,
        origin: Origin,
        context: &Context,
    ) -> RequestId;

    /// Stops retrying a request. Its response follows once its effect is known, or can never be.
    fn abandon(&mut self, id: RequestId);

    /// Stops any background write for `holder`, which could revive a ticket that has been resumed.
    fn detach(&mut self, _holder: Holder) {}

    /// Starts or ends a subscription to `channel`, which belongs to the key `name`.
    fn set_subscription(&mut self, channel: &Rc<str>, name: &str, is_subscribed: bool);

    /// Whether a subscription for `name` takes effect before any request that is submitted after it.
    fn has_ordered_delivery(&self, _name: &str) -> bool {
        false
    }

    /// How many messages a subscriber receives for each release.
    fn count_messages_per_release(&self) -> u32 {
        1
    }

    /// Acts on deadlines and on the replies received so far.
    fn advance(&mut self, _now: Millis, _context: &mut Context) {}

    /// Sends all that is ready.
    fn flush(&mut self, _now: Millis, _context: &mut Context) {}

    fn poll_event(&mut self) -> Option<BackendEvent>;

    /// Whether `advance` or `poll_event` has work to do now.
    fn has_events(&self) -> bool;

    fn poll_timeout(&self, _context: &Context) -> Option<Millis> {
        None
    }

    /// Why a request has not ended. `None` if its response is queued already.
    fn explain_delay(&self, _now: Millis, _id: RequestId, _context: &Context) -> Option<Error> {
        None
    }

    /// What is wrong with the request `id`, or else with the servers of `name`, if anything is.
    fn find_fault(
        &self,
        _now: Millis,
        _name: &str,
        _id: Option<RequestId>,
        _context: &Context,
    ) -> Option<Error> {
        None
    }

    /// Whether its last connection has failed, so that a quorum need not wait for its responses.
    fn is_failing(&self) -> bool {
        false
    }

    /// The identity of its server, if known, by which a quorum detects a member that is listed twice.
    fn get_server_id(&self) -> Option<&str> {
        None
    }

    /// Keeps a jump of the clock, by `duration` to `now`, from shortening a hold-back.
    fn discount_clock_jump(&mut self, _now: Millis, _duration: Millis) {}

    fn handle_open(&mut self, _now: Millis, _link: LinkId, _credentials: Credentials<'_>) {}

    fn handle_data(&mut self, _now: Millis, _link: LinkId, _bytes: &[u8], _context: &mut Context) {}

    fn handle_closed(&mut self, _now: Millis, _link: LinkId, _cause: Option<&str>, _context: &mut Context) {}

    /// Closes every connection.
    fn disconnect(&mut self, _context: &mut Context) {}

    fn has_replies_due(&self) -> bool {
        false
    }

    /// Adds its queue lengths and subscriptions to `gauges`.
    fn add_gauges(&self, _gauges: &mut Gauges) {}

    /// Whether no request is left, even one whose response has been given.
    fn is_empty(&self) -> bool;
}
