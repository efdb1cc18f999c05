//! The errors that say why a request has not completed.

use super::{layout::Layout, node_table::NodeTable};
use crate::{
    Code, Error, Millis,
    backend::redis::{
        connection::Node,
        request_table::{PendingRequest, RequestState},
    },
    error::Remedy,
    protocol::Context,
};

/// Whether a request is delayed by more than a round trip, even if its node is responsive.
pub(crate) fn has_fault(pending: &PendingRequest) -> bool {
    pending.last_error().is_some() || pending.state() == RequestState::Unconfirmed
}

/// Why `pending`, one of `queued_count` requests, has not completed.
pub(crate) fn explain_delay(
    now: Millis,
    pending: &PendingRequest,
    queued_count: usize,
    layout: &Layout,
    nodes: &NodeTable,
    context: &Context,
) -> Error {
    let node = pending.node_index().map(|index| &nodes[index]);
    if let Some(server_error) = pending.last_error().filter(|error| error.code() != Code::Unavailable)
        && !node.is_some_and(Node::is_unreachable)
    {
        return server_error.clone();
    }
    match (pending.state(), node) {
        (RequestState::Unconfirmed, Some(node)) => node.explain_unconfirmed(context),
        (RequestState::Written | RequestState::Abandoned, Some(node)) => {
            explain_unanswered(now, pending, queued_count, node)
        }
        _ => {
            let cause = (node.and_then(Node::last_error).or(pending.last_error()).cloned())
                .unwrap_or_else(|| explain_unwritten(node, layout, nodes, context));
            let progress = match (pending.indeterminate_since(), pending.last_error()) {
                (None, Some(_)) => return cause,
                (None, None) => "never written",
                (Some(_), _) => "written and never answered",
            };
            cause.after(format_args!("the command was {progress} ({queued_count} queued)"))
        }
    }
}

fn explain_unanswered(now: Millis, pending: &PendingRequest, queued_count: usize, node: &Node) -> Error {
    if let Some(error) = pending.last_error().filter(|_| !node.is_unresponsive(now)) {
        return error.clone();
    }
    let (address, elapsed) = (node.address(), now - pending.sent_at());
    let problem = format!(
        "the command was written to {address} {elapsed} ms ago and never answered ({queued_count} queued)"
    );
    Error::new(Code::Unavailable, problem).with_remedies(&[Remedy::new("check the server and the network")])
}

/// Why nothing is written to `primary`, or why it is not known if it is `None`.
pub(crate) fn explain_unwritten(
    primary: Option<&Node>,
    layout: &Layout,
    nodes: &NodeTable,
    context: &Context,
) -> Error {
    if let Some(node) = primary {
        return node.explain_unwritten(context);
    }
    match layout.get_discovery_error().or_else(|| nodes.iter().find_map(Node::last_error)) {
        Some(error) => error.after(format_args!("the primary is not known")),
        None => Error::new(Code::Unavailable, "the primary for this name has not been discovered yet"),
    }
}
