//! The subscriptions of one watch.

use super::super::environment::Environment;
use crate::protocol::Kind;
use std::rc::Rc;

pub(super) struct Channels {
    /// Where releases are announced.
    main: Rc<str>,
    is_listening: bool,
    /// They tell other clients what kind of waiter listens on `main`.
    markers: [Option<Rc<str>>; 2],
    /// Where the store's queue sends this client's notices. Present while subscribed.
    notices: Option<Rc<str>>,
    /// Whether a request that is sent now will find that subscription in effect.
    can_receive_notices: bool,
}

impl Channels {
    pub(super) fn new(main: Rc<str>) -> Self {
        Self { main, is_listening: false, markers: [None, None], notices: None, can_receive_notices: false }
    }

    pub(super) fn main(&self) -> &Rc<str> {
        &self.main
    }

    pub(super) fn is_listening(&self) -> bool {
        self.is_listening
    }

    pub(super) fn has_extra_channel(&self) -> bool {
        self.markers[0].is_some()
    }

    pub(super) fn can_receive_notices(&self) -> bool {
        self.can_receive_notices
    }

    pub(super) fn is_awaiting_confirmation(&self) -> bool {
        self.notices.is_some() && !self.can_receive_notices
    }

    /// Listens on the main channel as a waiter of `kind`, or stops.
    pub(super) fn listen(&mut self, env: &mut Environment, name: &str, kind: Option<Kind>) {
        self.update(env, name, kind, kind.is_some_and(|kind| env.can_use_queue(kind)));
    }

    /// Listens as another library's waiter would, to which the queue's waiters then defer.
    pub(super) fn listen_outside_queue(&mut self, env: &mut Environment, name: &str, kind: Kind) {
        self.update(env, name, Some(kind), false);
    }

    fn update(&mut self, env: &mut Environment, name: &str, kind: Option<Kind>, uses_queue: bool) {
        let markers = [
            kind.and_then(|kind| kind.get_extra_channel(name)).map(Rc::from),
            kind.filter(|_| uses_queue).map(|kind| kind.get_marker_channel(name).into()),
        ];
        // A marker encloses the main channel in time, so that the subscriber is never mistaken.
        for (next, previous) in markers.iter().zip(&self.markers) {
            if let (Some(channel), None) = (next, previous) {
                env.set_subscription(channel, name, true);
            }
        }
        if std::mem::replace(&mut self.is_listening, kind.is_some()) != kind.is_some() {
            env.set_subscription(&self.main, name, kind.is_some());
        }
        for (next, previous) in markers.iter().zip(&self.markers) {
            if let (None, Some(channel)) = (next, previous) {
                env.set_subscription(channel, name, false);
            }
        }
        self.markers = markers;
    }

    /// Returns the channel if it was not subscribed to before.
    pub(super) fn subscribe_to_notices(
        &mut self,
        env: &mut Environment,
        name: &str,
        kind: Kind,
    ) -> Option<Rc<str>> {
        if self.notices.is_some() {
            return None;
        }
        let channel = self.notices.insert(kind.get_notice_channel(name, env.get_holder(0).client).into());
        env.set_subscription(channel, name, true);
        self.can_receive_notices = env.backend().0.has_ordered_delivery(name);
        Some(channel.clone())
    }

    /// Takes the confirmation of a subscription. Returns whether `channel` is the one for notices.
    pub(super) fn confirm_notices(&mut self, channel: &str) -> bool {
        let is_for_notices = self.notices.as_deref() == Some(channel);
        self.can_receive_notices |= is_for_notices;
        is_for_notices
    }

    /// Returns the channel for notices, if it was subscribed to.
    pub(super) fn unsubscribe_from_notices(&mut self, env: &mut Environment, name: &str) -> Option<Rc<str>> {
        self.notices.take().inspect(|channel| env.set_subscription(channel, name, false))
    }
}
