//! The backend of `memory:`. It applies each request to a [`Table`] and responds at once. Waiting and
//! ordering are left to the engine's local queues.

mod table;

use crate::{
    Error, Millis, Set,
    protocol::{
        Backend, BackendEvent, BackendRequest, Capabilities, Context, Kind, Operation, Origin, RequestId,
        Response,
    },
};
use slotmap::KeyData;
use std::{collections::VecDeque, rc::Rc};
use table::Table;

#[derive(Default)]
pub(crate) struct Memory {
    table: Table,
    subscriptions: Set<Rc<str>>,
    events: VecDeque<BackendEvent>,
    request_count: u64,
}

impl Memory {
    /// Notifies the waiters on the name of `request`, if it may have unblocked them.
    fn notify_waiters(&mut self, request: &BackendRequest) {
        let may_unblock = matches!(
            request.operation,
            Operation::Release { .. }
                | Operation::ForceRelease { .. }
                | Operation::Set(_)
                | Operation::Add(_)
                | Operation::Delete { .. }
        );
        if may_unblock
            && !self.subscriptions.is_empty()
            && let Some(channel) = self.subscriptions.get(&*request.kind.get_channel(&request.name).concat())
        {
            self.events.push_back(BackendEvent::Message(channel.clone()));
        }
    }
}

impl Backend for Memory {
    fn get_capabilities(&self, _: &Context) -> Capabilities {
        Capabilities {
            has_notifications: true,
            has_replication_check: false,
            is_shared: false,
            has_partial_grants: false,
            has_wait_queue: false,
            has_commands: false,
            max_startup_delay: 0,
        }
    }

    fn resolve_kind(&self, kind: Kind, _: &str) -> Result<Kind, Error> {
        Ok(kind.to_single_client_kind())
    }

    fn submit(&mut self, now: Millis, request: BackendRequest, origin: Origin, _: &Context) -> RequestId {
        let outcome = self.table.apply(now, &request);
        self.notify_waiters(&request);
        self.request_count += 1;
        let id = KeyData::from_ffi(self.request_count).into();
        let event =
            BackendEvent::Response(Response { id, origin, outcome, sent: now, is_indeterminate: false });
        // Renewal results precede acquire results, of which there can be more than one turn handles.
        match request.operation {
            Operation::Renew { .. } => self.events.push_front(event),
            _ => self.events.push_back(event),
        }
        id
    }

    fn abandon(&mut self, _: RequestId) {}

    fn set_subscription(&mut self, channel: &Rc<str>, _: &str, is_subscribed: bool) {
        if is_subscribed {
            self.subscriptions.insert(channel.clone());
            self.events.push_back(BackendEvent::Subscribed(channel.clone()));
        } else {
            self.subscriptions.remove(channel);
        }
    }

    fn poll_event(&mut self) -> Option<BackendEvent> {
        self.events.pop_front()
    }

    fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    fn is_empty(&self) -> bool {
        true
    }
}
