//! The cooperative semaphore.
#![cfg(not(target_arch = "wasm32"))]

use leasehold::semaphore::{Semaphore, WaiterId, Waiters};
use std::collections::VecDeque;

const WAITER_COUNT: usize = 100_000;

fn drain_woken<T>(waiters: &mut Waiters<T>) -> Vec<T> {
    std::iter::from_fn(|| waiters.poll_woken()).collect()
}

#[test]
fn waiter_for_many_permits_is_not_overtaken() {
    let (mut semaphore, mut waiters) = (Semaphore::new(3), Waiters::default());
    assert!(semaphore.try_acquire(2));
    semaphore.enqueue(&mut waiters, 3, "large");
    semaphore.enqueue(&mut waiters, 1, "small");
    assert!(!semaphore.try_acquire(1));
    semaphore.release(&mut waiters, 1);
    assert!(!waiters.has_woken());
    semaphore.release(&mut waiters, 1);
    assert_eq!(drain_woken(&mut waiters), ["large"]);
    semaphore.release(&mut waiters, 3);
    assert_eq!((drain_woken(&mut waiters), semaphore.available()), (vec!["small"], 2));
}

#[test]
fn cancel_after_grant_gives_permits_to_next_waiter() {
    let (mut semaphore, mut waiters) = (Semaphore::new(0), Waiters::default());
    let [first, second] = ["first", "second"].map(|name| semaphore.enqueue(&mut waiters, 2, name));
    semaphore.release(&mut waiters, 2);
    assert_eq!(semaphore.cancel(&mut waiters, first), Some("first"));
    assert_eq!(drain_woken(&mut waiters), ["second"]);
    assert_eq!(semaphore.cancel(&mut waiters, second), None, "the waiter was already granted");
    assert_eq!(semaphore.available(), 0);
}

#[test]
fn semaphores_share_one_wakeup_queue() {
    let (mut left, mut right, mut waiters) = (Semaphore::new(0), Semaphore::new(0), Waiters::default());
    left.enqueue(&mut waiters, 1, "left");
    right.enqueue(&mut waiters, 1, "right");
    right.release(&mut waiters, 1);
    let [_, cancelled] = ["deferred", "cancelled"].map(|name| waiters.defer(name));
    assert_eq!(left.cancel(&mut waiters, cancelled), Some("cancelled"));
    left.release(&mut waiters, 1);
    assert!(!waiters.is_empty(), "wakeups are pending");
    assert_eq!(drain_woken(&mut waiters), ["right", "deferred", "left"]);
    assert!(waiters.is_empty());
}

/// A cancel that searched the queue would take billions of steps here.
#[test]
fn cancels_from_the_middle_of_a_long_queue() {
    let (mut semaphore, mut waiters) = (Semaphore::new(0), Waiters::default());
    let waiter_ids: Vec<WaiterId> =
        (0..WAITER_COUNT).map(|name| semaphore.enqueue(&mut waiters, 1, name)).collect();
    for name in (1..WAITER_COUNT).step_by(2) {
        assert_eq!(semaphore.cancel(&mut waiters, waiter_ids[name]), Some(name));
    }
    semaphore.release(&mut waiters, WAITER_COUNT as u64);
    assert!(drain_woken(&mut waiters).into_iter().eq((0..WAITER_COUNT).step_by(2)));
    assert_eq!(semaphore.available(), WAITER_COUNT as u64 / 2);
}

/// Calls `check` with every sequence of `length` steps.
fn for_each_sequence<Step: Copy>(steps: &[Step], length: u32, check: impl Fn(&[Step])) {
    for number in 0..steps.len().pow(length) {
        let digits = (0..length).map(|index| steps[number / steps.len().pow(index) % steps.len()]);
        check(&digits.collect::<Vec<_>>());
    }
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Try(u64),
    Enqueue(u64),
    Release(u64),
    Cancel(usize),
    Wake,
}

/// A reference semaphore, with waiters as `(name, permits)`.
#[derive(Default)]
struct Model {
    available: u64,
    queued: VecDeque<(usize, u64)>,
    woken: VecDeque<(usize, u64)>,
}

impl Model {
    fn grant_queued(&mut self) {
        while let Some(waiter) = self.queued.pop_front_if(|(_, permits)| *permits <= self.available) {
            self.available -= waiter.1;
            self.woken.push_back(waiter);
        }
    }

    fn cancel(&mut self, name: usize) -> Option<usize> {
        let take =
            |list: &mut VecDeque<(usize, u64)>| list.remove(list.iter().position(|waiter| waiter.0 == name)?);
        let was_woken = take(&mut self.woken).inspect(|(_, permits)| self.available += permits);
        was_woken.or_else(|| take(&mut self.queued)).map(|_| name)
    }
}

fn assert_matches_model(steps: &[Step]) {
    let (mut semaphore, mut waiters, mut waiter_ids) = (Semaphore::new(1), Waiters::default(), Vec::new());
    let mut model = Model { available: 1, ..Model::default() };
    for &step in steps {
        let name = waiter_ids.len();
        match step {
            Step::Try(permits) => {
                let is_free = model.queued.is_empty() && permits <= model.available;
                model.available -= if is_free { permits } else { 0 };
                assert_eq!(semaphore.try_acquire(permits), is_free, "{steps:?}");
            }
            Step::Enqueue(permits) => {
                waiter_ids.push(semaphore.enqueue(&mut waiters, permits, name));
                model.queued.push_back((name, permits));
            }
            Step::Release(permits) => {
                semaphore.release(&mut waiters, permits);
                model.available += permits;
            }
            Step::Cancel(name) => {
                let cancelled = waiter_ids.get(name).and_then(|&id| semaphore.cancel(&mut waiters, id));
                assert_eq!(cancelled, model.cancel(name), "{steps:?}");
            }
            Step::Wake => {
                assert_eq!(waiters.poll_woken(), model.woken.pop_front().map(|(name, _)| name), "{steps:?}");
            }
        }
        model.grant_queued();
        assert_eq!(semaphore.available(), model.available, "{steps:?}");
        let head = model.queued.front().map(|(name, _)| (waiter_ids[*name], name));
        assert_eq!(semaphore.first(&waiters), head, "{steps:?}");
    }
    let queued = (0..waiter_ids.len()).filter(|&name| waiters.is_queued(waiter_ids[name]));
    assert_eq!(queued.count(), model.queued.len(), "{steps:?}");
    semaphore.release(&mut waiters, 100);
    let rest = model.woken.iter().chain(&model.queued).map(|&(name, _)| name);
    assert!(drain_woken(&mut waiters).into_iter().eq(rest) && waiters.is_empty(), "{steps:?}");
}

#[test]
fn every_short_sequence_matches_the_model() {
    use Step::{Cancel, Enqueue, Release, Try, Wake};
    let steps =
        [Try(1), Enqueue(1), Enqueue(2), Release(1), Release(2), Cancel(0), Cancel(1), Cancel(2), Wake];
    for_each_sequence(&steps, 6, assert_matches_model);
}
