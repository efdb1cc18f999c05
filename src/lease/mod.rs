//! When a lease ends, when it is renewed, and how it moves between processes.

mod ticket;

pub(crate) use ticket::Ticket;

use crate::{Millis, protocol::Kind};
use std::num::{NonZeroU32, NonZeroU64};

/// The options of an acquire, with the defaults applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LeaseOptions {
    pub kind: Kind,
    pub ttl: u32,
    pub renew: bool,
    pub max_hold: Option<NonZeroU32>,
    pub permits: u32,
    pub limit: u32,
    pub adopt: bool,
    pub replica_timeout: u32,
}

/// The period in which a holder may rely on its lease.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LeaseValidity {
    /// When the last confirmed write was sent.
    sent: Millis,
    /// The earliest that the key can expire.
    expiry: Millis,
    /// `expiry`, less the margin.
    deadline: Millis,
    /// The end of `maxHold`.
    cutoff: Option<NonZeroU64>,
}

impl LeaseOptions {
    /// The end of `maxHold` for a lease that begins `now`.
    pub(crate) fn get_cutoff(&self, now: Millis) -> Option<NonZeroU64> {
        self.max_hold.map(|max_hold| NonZeroU64::from(max_hold).saturating_add(now))
    }

    /// The ttl that a renewal sets. With 0 it only checks that the hold exists.
    pub(crate) fn get_renewal_ttl(&self) -> u32 {
        if self.renew { self.ttl } else { 0 }
    }
}

impl LeaseValidity {
    /// A write sent at `sent` has left the key `ttl` to live. The server started counting later
    /// than `sent`, however long the reply took.
    pub(crate) fn new(sent: Millis, ttl: Millis, cutoff: Option<NonZeroU64>) -> Self {
        // 1% for clock drift, and some more for a timer that fires late.
        let margin = 2 + ttl / 100 + (ttl / 10).min(50);
        Self { sent, expiry: sent + ttl, deadline: sent + ttl.saturating_sub(margin), cutoff }
    }

    pub(crate) fn confirm(&mut self, sent: Millis, ttl: Millis) {
        let renewed = Self::new(sent, ttl, self.cutoff);
        self.sent = self.sent.max(sent);
        self.expiry = self.expiry.max(renewed.expiry);
        self.deadline = self.deadline.max(renewed.deadline);
    }

    pub(crate) fn sent(&self) -> Millis {
        self.sent
    }

    pub(crate) fn expiry(&self) -> Millis {
        self.expiry
    }

    pub(crate) fn end(&self) -> Millis {
        self.cutoff.map_or(self.deadline, |cutoff| cutoff.get().min(self.deadline))
    }

    /// Whether `maxHold` will end it before its ttl does.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.cutoff.is_some_and(|cutoff| cutoff.get() <= self.deadline)
    }

    pub(crate) fn get_remaining_max_hold(&self, now: Millis) -> Option<NonZeroU32> {
        self.cutoff.and_then(|cutoff| NonZeroU32::new(cutoff.get().saturating_sub(now) as u32))
    }

    /// When to renew: a third of the ttl after `last_renewal`, rounded down to a grid so that
    /// leases taken at different times are renewed in one batch.
    pub(crate) fn get_renewal_time(&self, options: &LeaseOptions, last_renewal: Millis) -> Option<Millis> {
        const STEP_COUNT: Millis = 8;
        let interval = (Millis::from(options.ttl) / 3).clamp(1, options.kind.max_renewal_interval());
        let step = (interval / STEP_COUNT).max(1);
        (options.renew && !self.is_cut_off()).then(|| (last_renewal + interval) / step * step)
    }
}

#[cfg(test)]
mod tests;
