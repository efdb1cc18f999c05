//! A weighted, first-in first-out semaphore for one thread, with deferred wake-ups.
//!
//! Returning permits never runs a waiter. It only moves the waiter to the wake-up queue of
//! [`Waiters`], which its owner drains in bounded batches. Many semaphores share one
//! `Waiters`, so a semaphore is three words and allocates nothing of its own.

use slotmap::SlotMap;

slotmap::new_key_type! {
    /// Identifies a waiter, for cancelling it.
    pub struct WaiterId;
}

/// A count of free permits, and the queue for them.
#[derive(Debug)]
pub struct Semaphore {
    available: u64,
    queue: List,
}

/// The waiters of a group of semaphores, and the queue of those that are due to be woken.
#[derive(Debug)]
pub struct Waiters<T> {
    nodes: SlotMap<WaiterId, Node<T>>,
    woken: List,
}

#[derive(Debug)]
struct Node<T> {
    waiter: T,
    permits: u64,
    state: WaiterState,
    previous: Option<WaiterId>,
    next: Option<WaiterId>,
}

#[derive(Clone, Copy, Debug)]
enum WaiterState {
    Queued,
    Woken,
}

#[derive(Debug, Default)]
struct List {
    first: Option<WaiterId>,
    last: Option<WaiterId>,
}

impl Semaphore {
    /// A semaphore with `permits` free.
    pub fn new(permits: u64) -> Self {
        Self { available: permits, queue: List::default() }
    }

    /// How many permits are free.
    pub fn available(&self) -> u64 {
        self.available
    }

    /// Whether a waiter is queued.
    pub fn has_waiters(&self) -> bool {
        self.queue.first.is_some()
    }

    /// The waiter at the head of the queue, and its id.
    pub fn first<'a, T>(&self, waiters: &'a Waiters<T>) -> Option<(WaiterId, &'a T)> {
        self.queue.first.map(|id| (id, &waiters.nodes[id].waiter))
    }

    /// Takes permits if they are free and no waiter is queued. Taking 0 always succeeds.
    #[must_use]
    pub fn try_acquire(&mut self, permits: u64) -> bool {
        let is_free = permits == 0 || (permits <= self.available && !self.has_waiters());
        if is_free {
            self.available -= permits;
        }
        is_free
    }

    /// Joins the queue. The permits are the waiter's once [`Waiters::poll_woken`] returns it.
    pub fn enqueue<T>(&mut self, waiters: &mut Waiters<T>, permits: u64, waiter: T) -> WaiterId {
        self.insert(waiters, permits, waiter, None)
    }

    /// Like [`Self::enqueue`], but inserts the waiter in order of `rank`, lowest first.
    /// The search starts at `cursor`, the last waiter that was inserted before another, so
    /// inserting many in increasing order takes linear time.
    pub(crate) fn enqueue_ranked<T>(
        &mut self,
        waiters: &mut Waiters<T>,
        permits: u64,
        waiter: T,
        rank: fn(&T) -> u64,
        cursor: &mut Option<WaiterId>,
    ) -> WaiterId {
        let has_higher_rank = |id: &WaiterId| rank(&waiters.nodes[*id].waiter) > rank(&waiter);
        let start = cursor.filter(|id| waiters.is_queued(*id) && !has_higher_rank(id));
        let mut queue = std::iter::successors(start.or(self.queue.first), |&id| waiters.nodes[id].next);
        let before = self.queue.last.filter(has_higher_rank).and_then(|_| queue.find(has_higher_rank));
        let id = self.insert(waiters, permits, waiter, before);
        if before.is_some() {
            *cursor = Some(id);
        }
        id
    }

    /// Returns permits, and queues the wake-ups of the waiters that they satisfy.
    pub fn release<T>(&mut self, waiters: &mut Waiters<T>, permits: u64) {
        self.available = self.available.saturating_add(permits);
        while let Some(id) = self.queue.first {
            let node = &mut waiters.nodes[id];
            let Some(remaining) = self.available.checked_sub(node.permits) else { break };
            self.available = remaining;
            node.state = WaiterState::Woken;
            self.queue.remove(&mut waiters.nodes, id);
            waiters.woken.insert(&mut waiters.nodes, id, None);
        }
    }

    /// Removes a waiter of this semaphore in constant time, and releases any permits reserved for it.
    /// Returns `None` if it has already been woken, in which case it has its permits.
    pub fn cancel<T>(&mut self, waiters: &mut Waiters<T>, id: WaiterId) -> Option<T> {
        let node = waiters.nodes.get(id)?;
        let (list, reserved_permits) = match node.state {
            WaiterState::Queued => (&mut self.queue, 0),
            WaiterState::Woken => (&mut waiters.woken, node.permits),
        };
        list.remove(&mut waiters.nodes, id);
        self.release(waiters, reserved_permits);
        waiters.nodes.remove(id).map(|node| node.waiter)
    }

    fn insert<T>(
        &mut self,
        waiters: &mut Waiters<T>,
        permits: u64,
        waiter: T,
        before: Option<WaiterId>,
    ) -> WaiterId {
        let id = waiters.nodes.insert(Node {
            waiter,
            permits,
            state: WaiterState::Queued,
            previous: None,
            next: None,
        });
        self.queue.insert(&mut waiters.nodes, id, before);
        self.release(waiters, 0);
        id
    }
}

impl<T> Default for Waiters<T> {
    fn default() -> Self {
        Self { nodes: SlotMap::with_key(), woken: List::default() }
    }
}

impl<T> Waiters<T> {
    /// The next waiter to run. It now has its permits.
    #[must_use]
    pub fn poll_woken(&mut self) -> Option<T> {
        let id = self.woken.first?;
        self.woken.remove(&mut self.nodes, id);
        self.nodes.remove(id).map(|node| node.waiter)
    }

    /// Queues a wake-up that needs no permit. Any semaphore of the group can cancel it.
    pub fn defer(&mut self, waiter: T) -> WaiterId {
        Semaphore::new(0).enqueue(self, 0, waiter)
    }

    /// Whether a wake-up is queued.
    pub fn has_woken(&self) -> bool {
        self.woken.first.is_some()
    }

    /// Whether this waiter is still queued, with no permits reserved.
    pub fn is_queued(&self, id: WaiterId) -> bool {
        self.nodes.get(id).is_some_and(|node| matches!(node.state, WaiterState::Queued))
    }

    /// Whether no waiter is queued or due to be woken.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }
}

impl List {
    fn insert<T>(&mut self, nodes: &mut SlotMap<WaiterId, Node<T>>, id: WaiterId, next: Option<WaiterId>) {
        let previous = next.map_or(self.last, |next| nodes[next].previous);
        self.link_nodes(nodes, previous, Some(id));
        self.link_nodes(nodes, Some(id), next);
    }

    fn remove<T>(&mut self, nodes: &mut SlotMap<WaiterId, Node<T>>, id: WaiterId) {
        let Node { previous, next, .. } = nodes[id];
        self.link_nodes(nodes, previous, next);
    }

    fn link_nodes<T>(
        &mut self,
        nodes: &mut SlotMap<WaiterId, Node<T>>,
        left: Option<WaiterId>,
        right: Option<WaiterId>,
    ) {
        *left.map_or(&mut self.first, |left| &mut nodes[left].next) = right;
        *right.map_or(&mut self.last, |right| &mut nodes[right].previous) = left;
    }
}

#[cfg(test)]
mod tests;
