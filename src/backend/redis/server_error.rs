//! Classifies a server's error replies, and applies them to the requests that got them.

use super::request_table::{NodeEvent, RequestTable};
use crate::{
    Address, Code, Error,
    error::{Escaped, Remedy},
    protocol::RequestId,
};

#[derive(Debug)]
pub(super) enum ServerError {
    NoScript,
    Moved(u16, Address),
    Ask(Address),
    /// The keys are in different slots, or some have moved already.
    CrossSlot(Error),
    /// The server is no longer the primary.
    NotPrimary(Error),
    /// The request did not run, and a retry may succeed.
    Transient(Error),
    Fatal(Error),
}

impl ServerError {
    pub(super) fn parse(text: &str, server: &Address) -> Self {
        if let Some(redirect) = Self::parse_redirect(text, server) {
            return redirect;
        }
        // Redis 6.2 puts the code of an error raised within a script after its own preamble.
        let inner =
            text.strip_prefix("ERR ").and_then(|text| text.split_once(" -")).map_or(text, |(_, inner)| inner);
        let create_error = |code, explanation: &str, remedies: &[Remedy]| {
            let problem = format!("{server} answered \"{}\"{explanation}", Escaped(text));
            Error::caused(code, problem, Some(text)).with_remedies(remedies)
        };
        let explain = |code, explanation| create_error(code, explanation, &[]);
        let advise = |code, remedy| create_error(code, "", &[Remedy::new(remedy)]);
        let contains_any = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        match inner.split(' ').next().unwrap_or("") {
            "NOSCRIPT" => Self::NoScript,
            "TRYAGAIN" | "CROSSSLOT" => {
                Self::CrossSlot(explain(Code::Unavailable, "; its slot is being moved"))
            }
            "READONLY" => Self::NotPrimary(advise(Code::Server, "connect to the primary, not to a replica")),
            code if code == "UNBLOCKED" || contains_any(&["replica instances"]) => {
                Self::NotPrimary(explain(Code::Unavailable, "; it is no longer the primary"))
            }
            "LOADING" | "BUSY" | "MASTERDOWN" | "CLUSTERDOWN" => {
                Self::Transient(advise(Code::Unavailable, "try again when it is ready"))
            }
            "NOREPLICAS" => Self::Transient(advise(
                Code::NotReplicated,
                "bring back its replicas, or lower min-replicas-to-write",
            )),
            "OOM" => Self::Fatal(advise(Code::Server, "free memory on it, or raise maxmemory")),
            "MISCONF" => Self::Fatal(explain(Code::Server, "; it cannot save to disk, and its log says why")),
            "NOAUTH" | "WRONGPASS" => Self::Fatal(advise(Code::Auth, "check the user name and the password")),
            code if code == "NOPERM" || contains_any(&["ACL failure", "The user executing the script"]) => {
                Self::Fatal(advise(Code::Auth, "give the user the ACL rule in the docs"))
            }
            _ if contains_any(&["non local key", "rehashing of the slot", "the cluster is down"]) => {
                Self::CrossSlot(explain(Code::Unavailable, ""))
            }
            _ if contains_any(&["max number of clients"]) => {
                Self::Transient(advise(Code::Unavailable, "raise maxclients"))
            }
            _ if contains_any(&["WRONGTYPE"]) => Self::Fatal(create_error(
                Code::NameConflict,
                "; a key that this name needs holds other data",
                &[Remedy::new("choose another name"), Remedy::for_api("prefix", "set `prefix`")],
            )),
            _ => Self::Fatal(explain(Code::Server, "")),
        }
    }

    fn parse_redirect(text: &str, server: &Address) -> Option<Self> {
        let mut fields = text.split(' ');
        let (code, slot, (host, port)) = (fields.next()?, fields.next()?, fields.next()?.rsplit_once(':')?);
        let host = if host.is_empty() { &server.host } else { host };
        let address = Address { host: host.into(), port: port.parse().ok()? };
        match code {
            "MOVED" => Some(Self::Moved(slot.parse().ok()?, address)),
            "ASK" => Some(Self::Ask(address)),
            _ => None,
        }
    }

    pub(super) fn into_error(self, server: &Address) -> Error {
        match self {
            Self::CrossSlot(error)
            | Self::NotPrimary(error)
            | Self::Transient(error)
            | Self::Fatal(error) => error,
            _ => Error::new(Code::Unavailable, format!("{server} redirected the request")),
        }
    }

    /// Whether only a cluster node, or a proxy for one, gives it.
    pub(super) fn is_slot_error(&self) -> bool {
        matches!(self, Self::CrossSlot(_) | Self::Moved(..) | Self::Ask(_))
    }

    /// Fails or reroutes `ids`, whose command the node `node_index` has answered with `text`.
    pub(super) fn retry_or_fail(
        &self,
        text: &str,
        ids: &[RequestId],
        node_index: usize,
        requests: &mut RequestTable,
    ) {
        match self {
            Self::Moved(slot, address) => {
                requests.push_node_event(node_index, NodeEvent::Moved(*slot, address.clone()))
            }
            Self::CrossSlot(_) if text.starts_with("CROSSSLOT") => {
                requests.push_node_event(node_index, NodeEvent::ClusterDetected)
            }
            Self::Transient(_) => requests.push_node_event(node_index, NodeEvent::TopologyStale),
            _ => {}
        }
        // A script keeps the writes that it made before it failed, but READONLY stops its first write.
        let may_have_written =
            (text.starts_with("ERR") || text.contains("script")) && !matches!(self, Self::NotPrimary(_));
        // An error that one request has caused must not fail the others of its batch.
        let splits_batch =
            ids.len() > 1 && matches!(self, Self::CrossSlot(_) | Self::Fatal(_) | Self::Ask(_));
        for &id in ids {
            let Some(pending) = requests.get_mut(id) else { continue };
            if may_have_written {
                pending.mark_indeterminate();
            }
            if splits_batch {
                pending.disable_batching();
            }
            if matches!(self, Self::CrossSlot(_)) {
                pending.record_cross_slot();
            }
            let (is_retried, redirect) = match self {
                _ if splits_batch => (requests.mark_for_retry(id, None), None),
                Self::Ask(address) => (requests.mark_for_retry(id, None), Some(address.clone())),
                Self::CrossSlot(error) | Self::Transient(error) | Self::NotPrimary(error) => {
                    (requests.mark_for_retry(id, Some(error)), None)
                }
                Self::Fatal(error) => (requests.reject(id, error), None),
                Self::NoScript | Self::Moved(..) => (requests.mark_for_retry(id, None), None),
            };
            if is_retried {
                requests.push_node_event(node_index, NodeEvent::Reroute { id, redirect });
            }
        }
    }
}
