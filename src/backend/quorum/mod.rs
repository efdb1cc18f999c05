//! Independent backends that decide by majority (Redlock).
//!
//! Each member allocates its own token, and the highest of the majority's is the lease's. It is
//! then written back to a majority of the members that granted, which any later majority overlaps.

mod majority;
mod request;
#[cfg(test)]
mod tests;
mod vote;

use crate::{
    Code, Error, Gauges, Map, Millis,
    error::{Quoted, Remedy},
    protocol::{
        Backend, BackendEvent, BackendRequest, Capabilities, Context, Credentials, Holder, Kind, LinkId,
        Operation, Origin, Outcome, RequestId,
    },
    time::{Timer, Timers},
};
use majority::get_majority;
use request::QuorumRequest;
use slotmap::{Key, KeyData, SlotMap};
use std::{collections::VecDeque, rc::Rc};
use vote::Vote;

pub(super) struct Quorum {
    members: Vec<Box<dyn Backend>>,
    requests: SlotMap<RequestId, Entry>,
    /// Each holder's decided acquire or renewal, while it may store the hold on a slow member or has
    /// yet to be undone. Its writes must not follow a release or a detach.
    background_requests: Map<Holder, RequestId>,
    timers: Timers,
    events: VecDeque<BackendEvent>,
}

struct Entry {
    request: QuorumRequest,
    /// The end of the grace period, or of the retention once the request is decided.
    timer: Option<Timer>,
}

impl Quorum {
    pub(super) fn new(members: Vec<Box<dyn Backend>>) -> Self {
        Self {
            members,
            requests: SlotMap::with_key(),
            background_requests: Map::default(),
            timers: Timers::default(),
            events: VecDeque::new(),
        }
    }

    fn set_timer(&mut self, id: RequestId, deadline: Option<Millis>) {
        self.timers.set(id.data().as_ffi(), &mut self.requests[id].timer, deadline);
    }

    /// Forgets a request, and abandons what its members have yet to answer.
    fn remove_request(&mut self, id: RequestId) -> QuorumRequest {
        self.set_timer(id, None);
        self.abandon_votes(id, |_| true);
        let request = self.requests.remove(id).expect("set_timer has just found it").request;
        if self.background_requests.get(&request.get_holder()) == Some(&id) {
            self.background_requests.remove(&request.get_holder());
        }
        request
    }

    fn remove_background_request(&mut self, holder: Holder) -> Option<QuorumRequest> {
        let id = *self.background_requests.get(&holder)?;
        Some(self.remove_request(id))
    }

    fn abandon_votes(&mut self, id: RequestId, predicate: fn(&Vote) -> bool) {
        for (member, vote) in self.members.iter_mut().zip(self.requests[id].request.get_votes()) {
            if let Some(member_request) = vote.get_pending_request().filter(|_| predicate(vote)) {
                member.abandon(member_request);
            }
        }
    }

    fn poll_member_event(&mut self) -> Option<(usize, BackendEvent)> {
        self.members.iter_mut().enumerate().find_map(|(index, member)| Some((index, member.poll_event()?)))
    }

    fn handle_member_event(&mut self, now: Millis, index: usize, event: BackendEvent, context: &Context) {
        match event {
            BackendEvent::Response(response) => {
                if let Origin::Quorum(id) = response.origin
                    && let Some(entry) = self.requests.get_mut(id)
                {
                    entry.request.record_response(index, response);
                    self.update_request(now, id, context);
                }
            }
            BackendEvent::Retrying(Origin::Quorum(id), error) => {
                let origin = self.requests.get_mut(id).and_then(|entry| entry.request.record_retry());
                self.events.extend(origin.map(|origin| BackendEvent::Retrying(origin, error)));
            }
            other => self.events.push_back(other),
        }
    }

    /// Acts on a new vote, or on the end of the grace period.
    fn update_request(&mut self, now: Millis, id: RequestId, context: &Context) {
        if !self.requests[id].request.is_decided() {
            self.submit_follow_ups(now, id, context);
            let Entry { request, timer } = &self.requests[id];
            let grace_deadline = self.timers.get_time(*timer);
            let is_grace_over =
                grace_deadline.is_some_and(|deadline| deadline <= now) || !self.expects_response(request);
            let outcome = match self.check_duplicate_members(request.get_operation()) {
                Ok(()) => request.find_outcome(is_grace_over),
                Err(error) => Some(Outcome::Failed(error)),
            };
            let Some(outcome) = outcome else {
                let deadline = request.get_grace_deadline(now).map(|new| grace_deadline.unwrap_or(new));
                return self.set_timer(id, deadline);
            };
            self.decide_request(now, id, outcome, context);
        }
        self.submit_follow_ups(now, id, context);
        if self.is_finished(&self.requests[id].request) {
            self.remove_request(id);
        }
    }

    fn submit_follow_ups(&mut self, now: Millis, id: RequestId, context: &Context) {
        let request = &mut self.requests[id].request;
        for (index, member) in self.members.iter_mut().enumerate() {
            if let Some(follow_up) = request.create_follow_up(index) {
                request.set_pending(index, member.submit(now, follow_up, Origin::Quorum(id), context));
            }
        }
    }

    fn decide_request(&mut self, now: Millis, id: RequestId, outcome: Outcome, context: &Context) {
        let request = &mut self.requests[id].request;
        let event = BackendEvent::Response(request.decide(now, id, outcome));
        // Queue renewal results before acquire results.
        match request.get_operation() {
            Operation::Renew { .. } => self.events.push_front(event),
            _ => self.events.push_back(event),
        }
        let deadline = now + request.get_retention(context.config.timeout);
        let superseded =
            request.may_store_hold().then(|| self.background_requests.insert(request.get_holder(), id));
        if request.is_refused() {
            self.abandon_votes(id, |_| true);
        } else if request.is_release() {
            // Undos are too many to keep for a member that is down, and never received their acquires.
            self.abandon_votes(id, |vote| !vote.may_have_hold());
        }
        self.set_timer(id, Some(deadline));
        if let Some(superseded) = superseded.flatten() {
            self.remove_request(superseded);
        }
    }

    /// Whether a member that is not failing has yet to respond.
    fn expects_response(&self, request: &QuorumRequest) -> bool {
        let mut votes = self.members.iter().zip(request.get_votes());
        votes.any(|(member, vote)| vote.is_pending() && !member.is_failing())
    }

    /// Whether a decided request is of no further use.
    fn is_finished(&self, request: &QuorumRequest) -> bool {
        if request.is_refused() {
            !request.needs_undo()
        } else if request.is_release() {
            !request.get_votes().iter().any(Vote::is_pending)
        } else {
            !self.expects_response(request)
        }
    }

    /// Fails an acquire or a ping if two members have the same server id.
    fn check_duplicate_members(&self, operation: &Operation) -> Result<(), Error> {
        let server_ids = || self.members.iter().filter_map(|member| member.get_server_id());
        if matches!(operation, Operation::Acquire(_) | Operation::Ping)
            && server_ids().enumerate().any(|(index, id)| server_ids().take(index).any(|other| other == id))
        {
            let message =
                "two members of the quorum are the same server, under different addresses or databases";
            return Err(Error::new(Code::InvalidArgument, message)
                .with_remedies(&[Remedy::new("list each server once")]));
        }
        Ok(())
    }

    fn describe_missing_majority(&self, agreed_count: usize, cause: &Error) -> Error {
        let (member_count, majority) = (self.members.len(), get_majority(self.members.len()));
        cause.after(format_args!("{agreed_count} of {member_count} servers agreed, and {majority} must"))
    }
}

impl Backend for Quorum {
    fn get_capabilities(&self, context: &Context) -> Capabilities {
        let initial = Capabilities {
            has_notifications: true,
            has_replication_check: false,
            is_shared: false,
            has_partial_grants: true,
            has_wait_queue: false,
            has_commands: false,
            max_startup_delay: 0,
        };
        let members = self.members.iter().map(|member| member.get_capabilities(context));
        members.fold(initial, |merged, member| Capabilities {
            has_notifications: merged.has_notifications && member.has_notifications,
            has_replication_check: merged.has_replication_check || member.has_replication_check,
            is_shared: merged.is_shared || member.is_shared,
            max_startup_delay: merged.max_startup_delay.max(member.max_startup_delay),
            ..merged
        })
    }

    fn resolve_kind(&self, kind: Kind, name: &str) -> Result<Kind, Error> {
        let Some(reason) = kind.quorum_unsupported_reason() else { return Ok(kind) };
        Err(Error::new(
            Code::InvalidArgument,
            format!("{} cannot be kept on a quorum: {reason}", Quoted(name)),
        ))
    }

    fn submit(
        &mut self,
        now: Millis,
        request: BackendRequest,
        origin: Origin,
        context: &Context,
    ) -> RequestId {
        let is_acquire = matches!(request.operation, Operation::Acquire(_));
        let previous = match request.operation {
            Operation::Acquire(_) | Operation::Release { .. } => {
                self.remove_background_request(request.holder)
            }
            _ => None,
        };
        // Only the votes of a refused acquire can show that a member does not have an existing hold.
        let may_have_hold = |index: usize| match &previous {
            Some(previous) => !previous.is_refused() || previous.get_votes()[index].may_need_undo(),
            None => !is_acquire,
        };
        self.requests.insert_with_key(|id| {
            let votes = self.members.iter_mut().enumerate().map(|(index, member)| {
                let member_request = member.submit(now, request.clone(), Origin::Quorum(id), context);
                Vote::new(member_request, may_have_hold(index))
            });
            let votes = votes.collect();
            Entry { request: QuorumRequest::new(now, request, origin, votes), timer: None }
        })
    }

    fn abandon(&mut self, id: RequestId) {
        if self.requests.get(id).is_some_and(|entry| !entry.request.is_decided()) {
            let response = self.remove_request(id).create_dropped_response(id);
            self.events.push_back(BackendEvent::Response(response));
        }
    }

    fn detach(&mut self, holder: Holder) {
        self.remove_background_request(holder);
        self.members.iter_mut().for_each(|member| member.detach(holder));
    }

    fn set_subscription(&mut self, channel: &Rc<str>, name: &str, is_subscribed: bool) {
        self.members.iter_mut().for_each(|member| member.set_subscription(channel, name, is_subscribed));
    }

    fn count_messages_per_release(&self) -> u32 {
        let healthy_members = self.members.iter().filter(|member| !member.is_failing());
        healthy_members.map(|member| member.count_messages_per_release()).sum::<u32>().max(1)
    }

    fn advance(&mut self, now: Millis, context: &mut Context) {
        self.members.iter_mut().for_each(|member| member.advance(now, context));
        // A decision abandons member requests. Their responses must be read before the engine's undo.
        loop {
            if let Some((index, event)) = self.poll_member_event() {
                self.handle_member_event(now, index, event, context);
                continue;
            }
            let Some(key) = self.timers.get_due(now) else { return };
            let id = KeyData::from_ffi(key).into();
            if self.requests[id].request.is_decided() {
                self.remove_request(id);
            } else {
                self.update_request(now, id, context);
            }
        }
    }

    fn flush(&mut self, now: Millis, context: &mut Context) {
        self.members.iter_mut().for_each(|member| member.flush(now, context));
    }

    fn poll_event(&mut self) -> Option<BackendEvent> {
        self.events.pop_front()
    }

    fn has_events(&self) -> bool {
        !self.events.is_empty() || self.members.iter().any(|member| member.has_events())
    }

    fn poll_timeout(&self, context: &Context) -> Option<Millis> {
        self.members
            .iter()
            .filter_map(|member| member.poll_timeout(context))
            .chain(self.timers.get_next())
            .min()
    }

    fn explain_delay(&self, now: Millis, id: RequestId, context: &Context) -> Option<Error> {
        let request = &self.requests.get(id).filter(|entry| !entry.request.is_refused())?.request;
        let cause = (self.members.iter().zip(request.get_votes()))
            .find_map(|(member, vote)| member.explain_delay(now, vote.get_pending_request()?, context))?;
        Some(self.describe_missing_majority(request.count_successes(), &cause))
    }

    fn find_fault(&self, now: Millis, name: &str, _: Option<RequestId>, context: &Context) -> Option<Error> {
        let mut faults = self.members.iter().filter_map(|member| member.find_fault(now, name, None, context));
        let cause = faults.next()?;
        let healthy_count = self.members.len() - 1 - faults.count();
        (healthy_count < get_majority(self.members.len()))
            .then(|| self.describe_missing_majority(healthy_count, &cause))
    }

    fn discount_clock_jump(&mut self, now: Millis, duration: Millis) {
        self.members.iter_mut().for_each(|member| member.discount_clock_jump(now, duration));
    }

    fn handle_open(&mut self, now: Millis, link: LinkId, credentials: Credentials<'_>) {
        self.members.iter_mut().for_each(|member| member.handle_open(now, link, credentials));
    }

    fn handle_data(&mut self, now: Millis, link: LinkId, bytes: &[u8], context: &mut Context) {
        self.members.iter_mut().for_each(|member| member.handle_data(now, link, bytes, context));
    }

    fn handle_closed(&mut self, now: Millis, link: LinkId, cause: Option<&str>, context: &mut Context) {
        self.members.iter_mut().for_each(|member| member.handle_closed(now, link, cause, context));
    }

    fn disconnect(&mut self, context: &mut Context) {
        self.members.iter_mut().for_each(|member| member.disconnect(context));
    }

    fn has_replies_due(&self) -> bool {
        self.members.iter().any(|member| member.has_replies_due())
    }

    fn add_gauges(&self, gauges: &mut Gauges) {
        self.members.iter().for_each(|member| member.add_gauges(gauges));
    }

    fn is_empty(&self) -> bool {
        self.members.iter().all(|member| member.is_empty())
    }
}
