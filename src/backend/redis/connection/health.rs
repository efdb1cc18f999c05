//! Whether a node's connections are failing, and when it may dial again.

use super::scope::NodeScope;
use crate::{Error, Event, Millis, time::backoff};

#[derive(Debug, Default)]
pub(super) struct Health {
    /// Set from the failure of a connection until the server runs a command.
    failure: Option<Failure>,
}

#[derive(Debug)]
struct Failure {
    error: Error,
    retry_count: u32,
    /// `None` once the backoff has elapsed.
    retry_at: Option<Millis>,
}

impl Health {
    pub(super) fn last_error(&self) -> Option<&Error> {
        self.failure.as_ref().map(|failure| &failure.error)
    }

    pub(super) fn is_failing(&self) -> bool {
        self.failure.is_some()
    }

    /// The end of the backoff, during which the node must not dial.
    pub(super) fn retry_at(&self) -> Option<Millis> {
        self.failure.as_ref()?.retry_at
    }

    pub(super) fn expire_backoff(&mut self, now: Millis) {
        if let Some(failure) = &mut self.failure {
            failure.retry_at.take_if(|retry_at| *retry_at <= now);
        }
    }

    /// The first retry is immediate. Later ones back off, by `max_delay` at most.
    pub(super) fn record_failure(&mut self, error: &Error, max_delay: Millis, scope: &mut NodeScope<'_>) {
        let retry_count = self.failure.as_ref().map_or(0, |failure| failure.retry_count.saturating_add(1));
        let max_delay = if retry_count == 0 { 0 } else { max_delay };
        let retry_at = scope.now + backoff(retry_count, &mut scope.context.random).min(max_delay);
        self.failure = Some(Failure { error: error.clone(), retry_count, retry_at: Some(retry_at) });
    }

    /// The server has run a command. A successful handshake alone does not count.
    pub(super) fn record_success(&mut self, scope: &mut NodeScope<'_>) {
        if self.is_failing() {
            self.failure = None;
            scope.context.counters.reconnects += 1;
            scope.context.emit(|| Event::Reconnected { server: scope.address.to_string() });
        }
    }
}
