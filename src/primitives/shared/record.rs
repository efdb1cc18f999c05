//! The state of one name in `backend/store`.

use crate::{
    Map, Millis, Set,
    protocol::{Holder, Kind},
};
use serde::{Deserialize, Serialize};

/// A plain value that refers to nothing else, so a table can keep it in memory or serialize it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// A counter's value, or a semaphore's total.
    count: Option<i64>,
    /// The kind that created `count`.
    marker: Option<Kind>,
    holds: Map<Holder, Hold>,
    /// The holders whose acquire of ownerless permits may still be undone.
    receipts: Set<Holder>,
    /// The sum of the weights of `holds`.
    used_weight: u64,
    /// No hold expires before this.
    min_expiry: Millis,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// Its part of the record's capacity.
    pub weight: u64,
    pub expiry: Millis,
    /// As in a `HolderReport`.
    pub count: u32,
    pub mode: Option<Kind>,
}

impl Record {
    /// Whether a table can delete it.
    pub(crate) fn is_empty(&self) -> bool {
        self.count.is_none() && self.holds.is_empty()
    }

    pub(crate) fn get_count(&self) -> Option<i64> {
        self.count
    }

    pub(crate) fn set_count(&mut self, count: Option<i64>) {
        self.count = count;
    }

    /// Marks the count as that of `kind` if there is none yet or `should_adopt`. Returns whether it is.
    pub(crate) fn claim_count(&mut self, kind: Kind, should_adopt: bool) -> bool {
        if self.count.is_none() || should_adopt {
            self.marker = Some(kind);
        }
        self.marker == Some(kind)
    }

    pub(crate) fn add_receipt(&mut self, holder: Holder) {
        self.receipts.insert(holder);
    }

    /// Returns whether there was one.
    pub(crate) fn remove_receipt(&mut self, holder: Holder) -> bool {
        self.receipts.remove(&holder)
    }

    pub(crate) fn get_used_weight(&self) -> u64 {
        self.used_weight
    }

    /// A lower bound on the expiry of its holds, if it has any.
    pub(crate) fn get_min_expiry(&self) -> Option<Millis> {
        self.has_holds().then_some(self.min_expiry)
    }

    pub(crate) fn has_holds(&self) -> bool {
        !self.holds.is_empty()
    }

    pub(crate) fn has_hold(&self, holder: Holder) -> bool {
        self.holds.contains_key(&holder)
    }

    pub(crate) fn iter_holds(&self) -> impl Iterator<Item = (&Holder, &Hold)> {
        self.holds.iter()
    }

    pub(crate) fn insert_hold(&mut self, holder: Holder, hold: Hold) {
        self.used_weight += hold.weight;
        self.min_expiry = self.min_expiry.min(hold.expiry);
        if let Some(replaced) = self.holds.insert(holder, hold) {
            self.used_weight -= replaced.weight;
        }
    }

    pub(crate) fn remove_hold(&mut self, holder: Holder) -> Option<Hold> {
        self.holds.remove(&holder).inspect(|hold| self.used_weight -= hold.weight)
    }

    /// Removes the holds that have expired at `now`.
    pub(crate) fn remove_expired(&mut self, now: Millis) {
        if self.min_expiry <= now {
            self.holds.retain(|_, hold| hold.expiry > now);
            self.used_weight = self.holds.values().map(|hold| hold.weight).sum();
            self.min_expiry = self.holds.values().map(|hold| hold.expiry).min().unwrap_or(Millis::MAX);
        }
    }

    /// Returns whether there were any.
    pub(crate) fn remove_all_holds(&mut self) -> bool {
        let had_holds = self.has_holds();
        self.remove_expired(Millis::MAX);
        had_holds
    }
}
