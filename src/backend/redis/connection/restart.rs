//! The restart guard: a server that may have dropped locks grants none until their holders stop.

use super::info::Info;
use crate::{Address, Code, Error, Millis, RestartGuard, error::Remedy, protocol::Outcome};

/// The uptime from which a server grants to any client: the default `ttl`.
const MIN_UPTIME: Millis = 10_000;
/// The same on a local address. A local holder sees its connection close at once, and redials at
/// most 500 ms apart (`backoff`); the remainder is for its handshake and one renewal.
const MIN_LOCAL_UPTIME: Millis = 750;
/// The longest that a local address is held back for a server that may have just loaded its data.
const MAX_LOCAL_DELAY: Millis = 1_980;
/// The same after a `LOADING` reply, as the load may go on until this client's next retry.
const MIN_LOCAL_LOAD_AGE: Millis = MIN_LOCAL_UPTIME + 500;
/// The slowest that a server is assumed to load its data.
const LOADED_BYTES_PER_MILLISECOND: u64 = 20_000;
/// An upper bound of `used_memory` in an empty server.
const EMPTY_SERVER_BYTES: u64 = 4_000_000;
/// The longest that `MIN_UPTIME` delays a grant.
pub(crate) const MAX_STARTUP_DELAY: Millis = add_drift_margin(MIN_UPTIME);

/// The client's clock may run 1% fast.
const fn add_drift_margin(duration: Millis) -> Millis {
    duration + duration / 100
}

#[derive(Debug, Default)]
pub(super) struct RestartDetector {
    process_id: Option<String>,
    /// When the server process started.
    startup: Option<Elapsed>,
    /// An upper estimate of how long it took to load its data, during which no holder could renew.
    load_time: Millis,
    /// When it last answered `LOADING`.
    loading: Option<Elapsed>,
    /// When locks were dropped, if this client has seen evidence of it.
    data_loss: Option<Elapsed>,
}

/// At `observed_at`, at least `min_age` had passed since an event.
#[derive(Clone, Copy, Debug)]
struct Elapsed {
    observed_at: Millis,
    min_age: Millis,
}

impl Elapsed {
    /// The time from `now` until the event is certainly `age` old.
    fn compute_time_until_age(self, age: Millis, now: Millis) -> Millis {
        let remaining = add_drift_margin(age.saturating_sub(self.min_age));
        // `now` can precede `observed_at` by a whole jump of the clock.
        (self.observed_at + remaining).saturating_sub(now).min(2 * remaining)
    }
}

impl RestartDetector {
    pub(super) fn process_id(&self) -> Option<&str> {
        self.process_id.as_deref()
    }

    /// Returns whether another process has replaced the one seen before.
    pub(super) fn observe(&mut self, now: Millis, info: &Info<'_>, is_handshake: bool) -> bool {
        let startup = info.min_uptime().map(|min_age| Elapsed { observed_at: now, min_age });
        let Some(id) = info.process_id() else {
            // A restart closes every connection, so it shows in the uptime of the next handshake.
            if is_handshake {
                self.startup = startup.or(self.startup);
            }
            return false;
        };
        if self.process_id() == Some(id) {
            return false;
        }
        self.startup = startup;
        self.load_time =
            info.used_memory.unwrap_or(0).saturating_sub(EMPTY_SERVER_BYTES) / LOADED_BYTES_PER_MILLISECOND;
        let has_restarted = self.process_id.replace(id.into()).is_some();
        if has_restarted {
            self.data_loss = startup.or(Some(Elapsed { observed_at: now, min_age: 0 }));
        }
        has_restarted
    }

    /// The clock has jumped by `duration` to `now`, which may not have been real time.
    pub(super) fn discount_clock_jump(&mut self, now: Millis, duration: Millis) {
        for event in [&mut self.startup, &mut self.loading, &mut self.data_loss].into_iter().flatten() {
            // `duration` is rounded, so it can exceed the age of an observation from just before the jump.
            let age = now.saturating_sub(event.observed_at);
            if age >= duration / 2 {
                let elapsed = age.saturating_sub(duration);
                let min_age = event.min_age.saturating_add(elapsed - elapsed / 100);
                *event = Elapsed { observed_at: now, min_age };
            }
        }
    }

    /// A lease that should have been on the server was not.
    pub(super) fn record_missing_lease(&mut self, now: Millis) {
        self.data_loss = Some(Elapsed { observed_at: now, min_age: 0 });
    }

    pub(super) fn record_loading(&mut self, now: Millis) {
        self.loading = Some(Elapsed { observed_at: now, min_age: 0 });
    }

    /// The time from `now` until a running holder on the same machine has checked its leases.
    fn compute_local_delay(&self, now: Millis) -> Millis {
        let estimated = self.startup.map_or(0, |event| {
            let min_uptime = (MIN_LOCAL_UPTIME + self.load_time).min(MIN_UPTIME);
            event.compute_time_until_age(min_uptime.min(event.min_age.saturating_add(MAX_LOCAL_DELAY)), now)
        });
        estimated.max(self.loading.map_or(0, |event| event.compute_time_until_age(MIN_LOCAL_LOAD_AGE, now)))
    }

    /// The outcome of an acquire that would be unsafe if it were sent at `sent_at`.
    pub(super) fn check_grant(
        &self,
        sent_at: Millis,
        ttl: u32,
        server: &Address,
        guard: RestartGuard,
    ) -> Option<Outcome> {
        let startup_delay = match guard {
            RestartGuard::Off => return None,
            RestartGuard::Default if server.is_local() => self.compute_local_delay(sent_at),
            _ => self.startup.map_or(0, |event| event.compute_time_until_age(MIN_UPTIME, sent_at)),
        };
        let loss_delay = self.data_loss.map_or(0, |event| event.compute_time_until_age(ttl.into(), sent_at));
        let pause = startup_delay.max(loss_delay);
        if pause == 0 {
            return None;
        }
        let cause = if self.data_loss.is_some() { "restarted or failed over" } else { "has just started" };
        let message = format!(
            "{server} {cause} and may have dropped locks, so the grant was held back for {pause} ms, until their holders have stopped"
        );
        let error = Error::new(Code::UnsafeServer, message).with_remedies(&[
            Remedy::for_api("wait", "raise `wait`"),
            Remedy::for_api("restartGuard", "pass restartGuard: false"),
        ]);
        Some(Outcome::Deferred { error, pause: Some(pause) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_jump_does_not_age_the_server_however_it_is_rounded() {
        const HOUR: Millis = 3_600_000;
        for duration in [HOUR - 1, HOUR, HOUR + 1] {
            let mut detector = RestartDetector::default();
            detector.observe(100, &Info::parse("run_id:a\nuptime_in_seconds:0"), true);
            detector.discount_clock_jump(100 + HOUR, duration);
            let remaining = detector.startup.unwrap().compute_time_until_age(MIN_UPTIME, 100 + HOUR);
            assert!(remaining >= MIN_UPTIME, "{remaining} ms are left after a jump of {duration}");
        }
    }
}
