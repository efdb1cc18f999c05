//! Time as the host gives it, and deadlines kept in order.

use std::num::NonZeroU32;

/// A reading of the host's monotonic clock, or a duration, in milliseconds. Only differences
/// between readings mean anything, and they are never compared with a server's clock.
pub type Millis = u64;

/// Deadlines in order, each with the key of the record that it belongs to.
///
/// A binary heap whose entries can be moved and removed. Every lock sets and clears three timers,
/// and a `BTreeSet` took 9% more of the client's CPU time for each.
#[derive(Debug, Default)]
pub(crate) struct Timers {
    heap: Vec<Entry>,
    /// Each timer's index in `heap`, by the timer's number less one.
    indices: Vec<u32>,
    unused: Vec<Timer>,
}

/// A timer that is set. Its record keeps it, to move or clear it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timer(NonZeroU32);

#[derive(Clone, Copy, Debug)]
struct Entry {
    time: Millis,
    key: u64,
    timer: Timer,
}

impl Timers {
    /// Sets, moves or clears the `timer` of the record `key`.
    pub(crate) fn set(&mut self, key: u64, timer: &mut Option<Timer>, time: Option<Millis>) {
        match (*timer, time) {
            (None, None) => {}
            (Some(timer), Some(time)) => self.sift(Entry { time, key, timer }, self.get_index(timer)),
            (None, Some(time)) => {
                let entry = Entry { time, key, timer: *timer.insert(self.allocate()) };
                self.heap.push(entry);
                self.sift(entry, self.heap.len() - 1);
            }
            (Some(cleared), None) => {
                *timer = None;
                self.unused.push(cleared);
                if let Some(last) = self.heap.pop().filter(|last| last.timer != cleared) {
                    self.sift(last, self.get_index(cleared));
                }
            }
        }
    }

    /// Makes room for `capacity` timers in all.
    pub(crate) fn reserve(&mut self, capacity: usize) {
        self.heap.reserve(capacity.saturating_sub(self.heap.len()));
        self.indices.reserve(capacity.saturating_sub(self.indices.len()));
    }

    fn allocate(&mut self) -> Timer {
        self.unused.pop().unwrap_or_else(|| {
            self.indices.push(0);
            Timer(NonZeroU32::MIN.saturating_add(self.indices.len() as u32 - 1))
        })
    }

    fn get_index(&self, timer: Timer) -> usize {
        self.indices[timer.0.get() as usize - 1] as usize
    }

    /// Moves the gap at `index` up or down to where `entry` belongs, and stores it there.
    fn sift(&mut self, entry: Entry, mut index: usize) {
        loop {
            let get_time = |index: usize| self.heap.get(index).map_or(Millis::MAX, |other| other.time);
            let (parent, left) = (index.saturating_sub(1) / 2, 2 * index + 1);
            let child = left + usize::from(get_time(left + 1) < get_time(left));
            let next = if index > 0 && get_time(parent) > entry.time {
                parent
            } else if get_time(child) < entry.time {
                child
            } else {
                return self.store(entry, index);
            };
            self.store(self.heap[next], index);
            index = next;
        }
    }

    fn store(&mut self, entry: Entry, index: usize) {
        self.heap[index] = entry;
        self.indices[entry.timer.0.get() as usize - 1] = index as u32;
    }

    pub(crate) fn postpone(&mut self, key: u64, timer: &mut Option<Timer>, duration: Millis) {
        self.set(key, timer, self.get_time(*timer).map(|time| time.saturating_add(duration)));
    }

    pub(crate) fn get_time(&self, timer: Option<Timer>) -> Option<Millis> {
        timer.map(|timer| self.heap[self.get_index(timer)].time)
    }

    pub(crate) fn get_next(&self) -> Option<Millis> {
        self.heap.first().map(|entry| entry.time)
    }

    /// The key of a timer that is due. It stays due until its record moves or clears it.
    pub(crate) fn get_due(&self, now: Millis) -> Option<u64> {
        self.heap.first().filter(|entry| entry.time <= now).map(|entry| entry.key)
    }

    /// The keys of all the timers that are due, in the order of their numbers. That is roughly the order
    /// of their records in memory, and renewing 50,000 leases in heap order took 70% more CPU time.
    pub(crate) fn list_due(&self, now: Millis) -> Vec<u64> {
        let mut due_bits = vec![0u64; self.indices.len().div_ceil(64)];
        let mut unvisited = vec![0];
        while let Some(index) = unvisited.pop() {
            if let Some(entry) = self.heap.get(index).filter(|entry| entry.time <= now) {
                let number = entry.timer.0.get() as usize - 1;
                due_bits[number / 64] |= 1 << (number % 64);
                unvisited.extend([2 * index + 1, 2 * index + 2]);
            }
        }
        let mut keys = Vec::new();
        for (mut bits, indices) in due_bits.into_iter().zip(self.indices.chunks(64)) {
            while bits != 0 {
                keys.push(self.heap[indices[bits.trailing_zeros() as usize] as usize].key);
                bits &= bits - 1;
            }
        }
        keys
    }
}

/// The earlier of two deadlines.
pub(crate) fn earliest(a: Option<Millis>, b: Option<Millis>) -> Option<Millis> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

/// The pause before retry number `failures`: doubling from 10 ms to 500, the upper half random.
pub(crate) fn backoff(failures: u32, random: &mut fastrand::Rng) -> Millis {
    let ceiling = (10u64 << failures.min(6)).min(500);
    random.u64(ceiling / 2..=ceiling)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_timer_is_always_first() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut timers, mut slots) = (Timers::default(), [None; 150]);
        for _ in 0..20_000 {
            let (key, time) = (random.usize(..slots.len()), random.bool().then(|| random.u64(..30)));
            timers.set(key as u64, &mut slots[key], time);
            assert_eq!(timers.get_time(slots[key]), time);
            let earliest = slots.iter().filter_map(|&slot| timers.get_time(slot)).min();
            assert_eq!(timers.get_next(), earliest);
            let due = timers.get_due(5).and_then(|key| slots[key as usize]);
            assert_eq!(timers.get_time(due), earliest.filter(|&time| time <= 5));
            let mut all_due = timers.list_due(5);
            all_due.sort_unstable();
            let is_due = |key: &u64| timers.get_time(slots[*key as usize]).is_some_and(|time| time <= 5);
            assert_eq!(all_due, (0..150).filter(is_due).collect::<Vec<_>>());
        }
    }
}
