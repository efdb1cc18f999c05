//! Which node is subscribed to each channel.

use super::effect::SubscriptionChange;
use crate::Map;
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct ChannelTable {
    routes: Map<Rc<str>, Route>,
}

struct Route {
    slot: u16,
    /// `None` while the slot's primary is not known.
    node_index: Option<usize>,
}

impl ChannelTable {
    pub(crate) fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    #[must_use]
    pub(crate) fn insert(
        &mut self,
        channel: &Rc<str>,
        slot: u16,
        node_index: Option<usize>,
    ) -> SubscriptionChange {
        let from = self
            .routes
            .insert(channel.clone(), Route { slot, node_index })
            .and_then(|route| route.node_index);
        SubscriptionChange { channel: channel.clone(), from, to: node_index }
    }

    #[must_use]
    pub(crate) fn remove(&mut self, channel: &Rc<str>) -> SubscriptionChange {
        let from = self.routes.remove(channel).and_then(|route| route.node_index);
        SubscriptionChange { channel: channel.clone(), from, to: None }
    }

    /// Assigns each channel to the primary of its slot.
    #[must_use]
    pub(crate) fn reroute(&mut self, find_primary: impl Fn(u16) -> Option<usize>) -> Vec<SubscriptionChange> {
        let mut changes = Vec::new();
        for (channel, route) in &mut self.routes {
            let to = find_primary(route.slot);
            let from = std::mem::replace(&mut route.node_index, to);
            if from != to {
                changes.push(SubscriptionChange { channel: channel.clone(), from, to });
            }
        }
        changes
    }
}
