//! Tests of the crate-private methods. `tests/integration/synchronizers/semaphore.rs` has the rest.

use super::{Semaphore, Waiters};
use std::cell::Cell;

#[test]
fn ranked_waiters_are_woken_lowest_first_and_equals_in_order_of_arrival() {
    const RANKS: u64 = 3;
    const WAITERS: u32 = 6;
    for number in 0..RANKS.pow(WAITERS) {
        let mut arrivals = Vec::from_iter((0..WAITERS).map(|name| (number / RANKS.pow(name) % RANKS, name)));
        let (mut semaphore, mut waiters) = (Semaphore::new(0), Waiters::default());
        let mut cursor = None;
        for &waiter in &arrivals {
            semaphore.enqueue_ranked(&mut waiters, 1, waiter, |&(rank, _)| rank, &mut cursor);
        }
        semaphore.release(&mut waiters, WAITERS.into());
        arrivals.sort_unstable();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| waiters.poll_woken())), arrivals);
    }
}

#[test]
fn earlier_waiters_are_inserted_before_later_ones_in_linear_time() {
    const WAITER_COUNT: u64 = 1_000;
    thread_local!(static COMPARISONS: Cell<u64> = const { Cell::new(0) });
    fn get_counted_rank(rank: &u64) -> u64 {
        COMPARISONS.set(COMPARISONS.get() + 1);
        *rank
    }
    let (mut semaphore, mut waiters, mut cursor) = (Semaphore::new(0), Waiters::default(), None);
    for rank in (0..WAITER_COUNT).flat_map(|earlier| [WAITER_COUNT + earlier, earlier]) {
        semaphore.enqueue_ranked(&mut waiters, 1, rank, get_counted_rank, &mut cursor);
    }
    assert!(COMPARISONS.get() < 20 * WAITER_COUNT, "{} comparisons", COMPARISONS.get());
    semaphore.release(&mut waiters, 2 * WAITER_COUNT);
    assert!(std::iter::from_fn(|| waiters.poll_woken()).eq(0..2 * WAITER_COUNT));
}

#[test]
fn a_cursor_that_has_been_woken_is_ignored() {
    let (mut semaphore, mut waiters, mut cursor) = (Semaphore::new(0), Waiters::default(), None);
    for (rank, permit_count) in [(3, 0), (1, 1), (2, 2)] {
        semaphore.enqueue_ranked(&mut waiters, 1, rank, |&rank| rank, &mut cursor);
        semaphore.release(&mut waiters, permit_count);
    }
    assert!(std::iter::from_fn(|| waiters.poll_woken()).eq([1, 2, 3]));
}
