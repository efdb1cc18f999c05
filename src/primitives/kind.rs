//! Accessors for the [`Primitive`](super::shared::Primitive) of a [`Kind`], which documents its fields.

use super::{
    registry::get_primitive,
    shared::{Family, Side, constants::OWN_CHANNEL_SUFFIX, keys::add_hash_tag},
};
use crate::{
    Code, Error, Millis,
    protocol::{Kind, Operation},
};

impl Kind {
    pub(crate) fn family(self) -> Family {
        get_primitive(self).family
    }

    pub(crate) fn weight(self) -> u64 {
        get_primitive(self).weight
    }

    pub(crate) fn side(self) -> Option<Side> {
        get_primitive(self).side
    }

    pub(crate) fn is_leased(self) -> bool {
        get_primitive(self).is_leased
    }

    pub(crate) fn allows_several_holders(self) -> bool {
        get_primitive(self).allows_several_holders
    }

    pub(crate) fn reports_blocking_holder(self) -> bool {
        get_primitive(self).reports_blocking_holder
    }

    pub(crate) fn has_waiter_channels(self) -> bool {
        get_primitive(self).has_waiter_channels
    }

    pub(crate) fn supports_handover(self) -> bool {
        get_primitive(self).supports_handover
    }

    pub(crate) fn counts_permits(self) -> bool {
        get_primitive(self).counts_permits
    }

    pub(crate) fn has_read_only_acquire(self) -> bool {
        get_primitive(self).has_read_only_acquire
    }

    pub(crate) fn queues_on_server(self) -> bool {
        get_primitive(self).queues_on_server
    }

    pub(crate) fn has_wait_queue(self) -> bool {
        get_primitive(self).has_wait_queue
    }

    /// The channel to which waiters that use the queue subscribe along with the name's channel.
    pub(crate) fn get_marker_channel(self, name: &str) -> String {
        self.get_channel(name).concat() + OWN_CHANNEL_SUFFIX
    }

    /// The channel on which the waiters of the client `client_id` receive notices.
    pub(crate) fn get_notice_channel(self, name: &str, client_id: u64) -> String {
        format!("{}:{client_id:016x}", self.get_marker_channel(name))
    }

    pub(crate) fn max_renewal_interval(self) -> Millis {
        get_primitive(self).max_renewal_interval
    }

    pub(crate) fn quorum_unsupported_reason(self) -> Option<&'static str> {
        get_primitive(self).quorum_unsupported_reason
    }

    pub(crate) fn ticket_code(self) -> Option<u8> {
        get_primitive(self).ticket_code
    }

    /// The kind that serves this one in a store with a single client.
    pub(crate) fn to_single_client_kind(self) -> Self {
        get_primitive(self).single_client_kind.unwrap_or(self)
    }

    /// The channel on which releases of `name` are published, in parts.
    pub(crate) fn get_channel(self, name: &str) -> [&str; 4] {
        (get_primitive(self).get_channel)(name)
    }

    pub(crate) fn get_extra_channel(self, name: &str) -> Option<String> {
        get_primitive(self).extra_channel_prefix.map(|prefix| add_hash_tag(prefix, name).concat())
    }

    pub(crate) fn supports_query(self, operation: &Operation) -> bool {
        match operation {
            Operation::Ping => true,
            Operation::Inspect | Operation::ForceRelease { .. } => self.is_leased(),
            _ => (get_primitive(self).supports_query)(operation),
        }
    }

    pub(crate) fn check_permits(self, name: &str, permits: u32, limit: u32) -> Result<(), Error> {
        get_primitive(self).check_permits.map_or(Ok(()), |check| check(name, permits, limit))
    }

    pub(crate) fn describe_busy(self, permits: u32) -> Option<String> {
        get_primitive(self).describe_busy.map(|describe| describe(permits))
    }

    pub(crate) fn describe_lost_record(self, name: &str) -> Error {
        match get_primitive(self).describe_lost_record {
            Some(describe) => describe(name),
            None => Error::new(Code::Lost, "the record is no longer in the store"),
        }
    }
}
