//! The quorum over scripted members.

use super::Quorum;
use crate::{
    Config, Error, Millis,
    protocol::{
        AcquireArguments, Backend, BackendEvent, BackendRequest, Busy, Capabilities, Context, Holder, Kind,
        Operation, Origin, Outcome, RequestId, Response,
    },
};
use slotmap::SlotMap;
use std::{cell::RefCell, collections::VecDeque, rc::Rc};

const TTL: u32 = 30_000;
const ACQUIRE_TIME: Millis = 1_000;

#[derive(Default)]
struct MemberState {
    requests: SlotMap<RequestId, (Operation, Origin)>,
    events: VecDeque<BackendEvent>,
    is_failing: bool,
    /// Whether its requests have been written, so that an abandoned one is indeterminate.
    has_written: bool,
}

/// A backend that responds only when the test tells it to.
#[derive(Clone, Default)]
struct ScriptedMember(Rc<RefCell<MemberState>>);

impl ScriptedMember {
    fn complete_request(&self, id: RequestId, outcome: Outcome, is_indeterminate: bool) {
        let mut state = self.0.borrow_mut();
        let Some((_, origin)) = state.requests.remove(id) else { return };
        let response = Response { id, origin, outcome, sent: ACQUIRE_TIME, is_indeterminate };
        state.events.push_back(BackendEvent::Response(response));
    }

    fn respond(&self, outcome: Outcome) {
        let id = self.0.borrow().requests.keys().next().expect("the member has a pending request");
        self.complete_request(id, outcome, false);
    }

    fn list_operations(&self) -> Vec<Operation> {
        self.0.borrow().requests.values().map(|(operation, _)| operation.clone()).collect()
    }
}

impl Backend for ScriptedMember {
    fn get_capabilities(&self, _: &Context) -> Capabilities {
        unreachable!("no test reads the capabilities")
    }

    fn resolve_kind(&self, kind: Kind, _: &str) -> Result<Kind, Error> {
        Ok(kind)
    }

    fn submit(&mut self, _: Millis, request: BackendRequest, origin: Origin, _: &Context) -> RequestId {
        self.0.borrow_mut().requests.insert((request.operation, origin))
    }

    fn abandon(&mut self, id: RequestId) {
        let is_indeterminate = self.0.borrow().has_written;
        self.complete_request(id, Outcome::Dropped, is_indeterminate);
    }

    fn set_subscription(&mut self, _: &Rc<str>, _: &str, _: bool) {}

    fn poll_event(&mut self) -> Option<BackendEvent> {
        self.0.borrow_mut().events.pop_front()
    }

    fn has_events(&self) -> bool {
        !self.0.borrow().events.is_empty()
    }

    fn is_failing(&self) -> bool {
        self.0.borrow().is_failing
    }

    fn is_empty(&self) -> bool {
        self.0.borrow().requests.is_empty()
    }
}

struct Fixture {
    quorum: Quorum,
    members: Vec<ScriptedMember>,
    context: Context,
}

impl Fixture {
    fn new(member_count: usize) -> Self {
        let members: Vec<_> = (0..member_count).map(|_| ScriptedMember::default()).collect();
        let backends = members.iter().map(|member| Box::new(member.clone()) as Box<dyn Backend>);
        Self { quorum: Quorum::new(backends.collect()), members, context: Context::new(Config::default(), 1) }
    }

    fn submit(&mut self, operation: Operation) {
        let request = BackendRequest::new("name".into(), Kind::Lock, operation, Holder::default());
        self.quorum.submit(
            ACQUIRE_TIME,
            BackendRequest { ttl: TTL, ..request },
            Origin::Lease(1),
            &self.context,
        );
    }

    /// Advances to `elapsed` after the acquire, and returns the quorum's response, if it has one.
    fn advance(&mut self, elapsed: Millis) -> Option<Response> {
        self.quorum.advance(ACQUIRE_TIME + elapsed, &mut self.context);
        self.quorum.poll_event().map(|event| match event {
            BackendEvent::Response(response) => response,
            other => panic!("expected a response, got {other:?}"),
        })
    }

    /// Has the members from `first_index` on respond with `outcome`.
    fn respond_from(&mut self, first_index: usize, outcome: &Outcome) -> Option<Response> {
        self.members[first_index..].iter().for_each(|member| member.respond(outcome.clone()));
        self.advance(0)
    }

    fn count_pending_requests(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.list_operations().len()).collect()
    }
}

/// A quorum of 4 whose last two members have refused an acquire and answered its undo. The first two
/// are failing, and `has_written` tells for each whether the acquire was written to it.
fn create_undone_acquire(has_written: [bool; 2]) -> Fixture {
    let mut fixture = Fixture::new(4);
    for (member, has_written) in fixture.members.iter().zip(has_written) {
        *member.0.borrow_mut() = MemberState { is_failing: true, has_written, ..MemberState::default() };
    }
    fixture.submit(Operation::Acquire(AcquireArguments::default()));
    let response = fixture.respond_from(2, &Outcome::Busy(Busy::until_message(None).into())).unwrap();
    assert!(matches!(response.outcome, Outcome::Busy(_)) && response.is_indeterminate);
    fixture.submit(Operation::Release { quiet: true, uses_queue: false });
    assert!(matches!(fixture.respond_from(2, &Outcome::NotHeld).unwrap().outcome, Outcome::NotHeld));
    fixture
}

fn create_grant(token: u64) -> Outcome {
    Outcome::Granted { token, reserved_tokens: 0, storage_hint: None }
}

#[test]
fn an_undo_is_kept_for_the_ttl_if_failing_members_may_block_the_name() {
    let mut fixture = create_undone_acquire([true, true]);
    let retention = fixture.context.config.timeout + Millis::from(TTL);
    fixture.advance(retention - 1);
    assert_eq!(fixture.count_pending_requests(), [1, 1, 0, 0]);
    fixture.advance(retention);
    assert!(fixture.quorum.is_empty() && fixture.quorum.requests.is_empty());
}

#[test]
fn an_undo_is_kept_only_for_the_members_that_may_have_received_the_acquire() {
    let mut fixture = create_undone_acquire([false, true]);
    assert_eq!(fixture.count_pending_requests(), [0, 1, 0, 0]);
    // One member of 4 cannot block the name.
    fixture.advance(fixture.context.config.timeout);
    assert!(fixture.quorum.is_empty() && fixture.quorum.requests.is_empty());
}

#[test]
fn an_undo_is_dropped_if_no_failing_member_received_the_acquire() {
    let fixture = create_undone_acquire([false, false]);
    assert!(fixture.quorum.is_empty() && fixture.quorum.requests.is_empty());
    assert_eq!(fixture.quorum.poll_timeout(&fixture.context), None);
}

#[test]
fn the_highest_token_is_granted_once_a_majority_has_stored_it() {
    let mut fixture = Fixture::new(3);
    fixture.submit(Operation::Acquire(AcquireArguments::default()));
    fixture.members[0].respond(create_grant(5));
    fixture.members[1].respond(create_grant(9));
    assert!(fixture.advance(0).is_none());
    assert_eq!(fixture.members[0].list_operations(), [Operation::RaiseToken { token: 9 }]);
    fixture.members[0].respond(Outcome::Extended { ttl: TTL });
    assert!(matches!(fixture.advance(0).unwrap().outcome, Outcome::Granted { token: 9, .. }));
}

#[test]
fn a_renewal_restores_a_missing_hold_until_the_release() {
    let mut fixture = Fixture::new(3);
    fixture.submit(Operation::Renew { suspects_data_loss: false });
    fixture.members[0].respond(Outcome::NotHeld);
    let response = fixture.respond_from(1, &Outcome::Extended { ttl: TTL }).unwrap();
    assert!(matches!(response.outcome, Outcome::Extended { ttl: TTL }));
    let operations = fixture.members[0].list_operations();
    assert!(matches!(operations[..], [Operation::Acquire(AcquireArguments { is_restore: true, .. })]));
    fixture.submit(Operation::Release { quiet: false, uses_queue: false });
    assert_eq!(
        fixture.members[0].list_operations(),
        [Operation::Release { quiet: false, uses_queue: false }]
    );
}
