//! Finds a watch by its name or by one of its channels.

use super::watch::{WatchId, WatchKey};
use crate::{Map, protocol::Kind};
use foldhash::fast::FixedState;
use std::rc::Rc;

pub(super) struct WatchIndex {
    /// The watches that all waiters of a name share.
    by_name: Map<WatchKey, WatchId>,
    by_channel: Map<Rc<str>, WatchId>,
}

impl WatchIndex {
    pub(super) fn new(hasher: FixedState) -> Self {
        Self { by_name: Map::with_hasher(hasher.clone()), by_channel: Map::with_hasher(hasher) }
    }

    pub(super) fn has_names(&self) -> bool {
        !self.by_name.is_empty()
    }

    pub(super) fn find_by_name(&self, kind: Kind, name: &Rc<str>) -> Option<WatchId> {
        self.by_name.get(&(kind.family(), name.clone())).copied()
    }

    pub(super) fn find_by_channel(&self, channel: &str) -> Option<WatchId> {
        self.by_channel.get(channel).copied()
    }

    pub(super) fn insert_name(&mut self, key: &WatchKey, id: WatchId) {
        self.by_name.insert(key.clone(), id);
    }

    pub(super) fn insert_channel(&mut self, channel: Rc<str>, id: WatchId) {
        self.by_channel.insert(channel, id);
    }

    /// Maps `channel` to `id` unless another watch owns it. Returns whether `id` owns it.
    ///
    /// The names "a" and "{a}" share their channels. The later watch polls.
    pub(super) fn claim_channel(&mut self, channel: &Rc<str>, id: WatchId) -> bool {
        *self.by_channel.entry(channel.clone()).or_insert(id) == id
    }

    /// Removes `key` if it maps to `id`.
    pub(super) fn remove_name(&mut self, key: &WatchKey, id: WatchId) {
        if self.by_name.get(key) == Some(&id) {
            self.by_name.remove(key);
        }
    }

    /// Removes `channel` if it maps to `id`.
    pub(super) fn remove_channel(&mut self, channel: &Rc<str>, id: WatchId) {
        if self.by_channel.get(channel) == Some(&id) {
            self.by_channel.remove(channel);
        }
    }
}
