//! Counts of the events that show which paths the runs have exercised.

use std::fmt;

#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    pub grants: u64,
    pub losses: u64,
    pub exempted_overlaps: u64,
    pub joins: u64,
    pub wakeups: u64,
    /// Grants by a release that the waiter accepted from the notice.
    pub handovers: u64,
    /// Grants by a release that the waiter confirmed with an attempt, on a primary with replicas.
    pub replicated_handovers: u64,
    pub local_handovers: u64,
    pub dead_waiters: u64,
    /// Waiters that were removed as dead, and joined again.
    pub rejoins: u64,
    /// Grants that were checked for order and delay.
    pub ordered_grants: u64,
}

/// The sums of the runs' counters, with their labels.
#[derive(Default)]
pub(crate) struct Totals(Vec<(&'static str, u64)>);

impl Totals {
    pub(crate) fn add_run(&mut self, counters: &Counters) {
        let counts = [
            ("grants", counters.grants),
            ("losses", counters.losses),
            ("overlaps exempted", counters.exempted_overlaps),
            ("joins", counters.joins),
            ("wake-ups", counters.wakeups),
            ("handovers by a release", counters.handovers),
            ("handovers confirmed with replicas", counters.replicated_handovers),
            ("local handovers", counters.local_handovers),
            ("dead waiters removed", counters.dead_waiters),
            ("rejoins", counters.rejoins),
            ("grants checked for order", counters.ordered_grants),
        ];
        self.0.resize(counts.len(), ("", 0));
        for (total, (label, count)) in self.0.iter_mut().zip(counts) {
            *total = (label, total.1 + count);
        }
    }

    /// The label of an event that no run has had.
    pub(crate) fn find_zero(&self) -> Option<&'static str> {
        self.0.iter().find(|(_, count)| *count == 0).map(|(label, _)| *label)
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.0.iter().map(|(label, count)| format!("{count} {label}")).collect();
        formatter.write_str(&parts.join(", "))
    }
}
