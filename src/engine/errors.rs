//! The errors that the engine itself raises.

use crate::{
    Code, Error, Millis,
    error::{Escaped, Quoted, Remedy},
    protocol::Busy,
};

const RAISE_WAIT: Remedy = Remedy::for_api("wait", "raise `wait`");
const RAISE_TTL: Remedy = Remedy::for_api("ttl", "raise `ttl`");
const USE_TRY_ACQUIRE: Remedy = Remedy::for_api("tryAcquire", "use tryAcquire");

/// What is known about the holder when a wait times out.
pub(super) enum KnownHolder<'a> {
    /// A lease of this client's, valid for `remaining`.
    Local {
        owner: String,
        remaining: Millis,
    },
    /// A refusal that came `age` ago.
    Remote {
        busy: &'a Busy,
        age: Millis,
    },
    Unknown,
}

/// `subject` is the start of the sentence, with the name.
pub(super) fn describe_holder(subject: &str, holder: KnownHolder<'_>) -> Error {
    let (state, remedies) = match holder {
        KnownHolder::Local { owner, remaining } => (
            format!(
                "is held by {}, in this same client, for {remaining} ms more unless renewed",
                Escaped(&owner)
            ),
            [Remedy::for_api("owner", "to re-enter it pass { owner: lease.owner }"), RAISE_WAIT],
        ),
        KnownHolder::Remote { busy: Busy { holder, remaining: Some(remaining), .. }, age } => {
            let holder = Escaped(holder.as_deref().unwrap_or("another client"));
            let remaining = remaining.saturating_sub(age);
            (
                format!("is held by {holder} for {remaining} ms more unless renewed"),
                [RAISE_WAIT, USE_TRY_ACQUIRE],
            )
        }
        _ => ("is taken by others who came first".into(), [RAISE_WAIT, USE_TRY_ACQUIRE]),
    };
    Error::new(Code::Timeout, format!("{subject} {state}")).with_remedies(&remedies)
}

/// For a primitive that has no single holder to name.
pub(super) fn describe_busy_state(subject: &str, state: &str) -> Error {
    Error::new(Code::Timeout, format!("{subject} {state}")).with_remedies(&[RAISE_WAIT])
}

pub(super) fn describe_missing_reply() -> Error {
    Error::new(Code::Unavailable, "the server had yet to answer").with_remedies(&[RAISE_WAIT])
}

pub(super) fn describe_late_grant(delay: Millis, ttl: u32) -> Error {
    let problem = format!("the grant took {delay} ms to arrive, which used up its ttl of {ttl} ms");
    Error::new(Code::Unavailable, problem).with_remedies(&[RAISE_TTL])
}

pub(super) fn describe_unexpected_outcome() -> Error {
    Error::new(Code::Protocol, "the server's reply does not match the request")
}

pub(super) fn describe_upgrade(name: Quoted<'_>) -> Error {
    Error::new(
        Code::InvalidArgument,
        format!("this owner is reading {name}, and an upgrade would wait for itself"),
    )
    .with_remedies(&[Remedy::new("release the read lease first")])
}

pub(super) fn describe_reentered_detach(name: Quoted<'_>) -> Error {
    Error::new(Code::InvalidArgument, format!("{name} has been re-entered"))
        .with_remedies(&[Remedy::new("release its other leases before detaching it")])
}

pub(super) fn describe_malformed_ticket() -> Error {
    Error::new(Code::InvalidArgument, "the ticket is damaged or incomplete")
        .with_remedies(&[Remedy::for_api("detach", "pass what detach() returned")])
}

pub(super) fn describe_spent_ticket(name: Quoted<'_>) -> Error {
    describe_loss(name, &Error::new(Code::Lost, "it has expired, been released, or been resumed already"))
}

pub(super) fn describe_ended_lease() -> Error {
    Error::new(Code::Lost, crate::message::LEASE_ENDED_MESSAGE)
}

/// `reason` with the code `LOST`, and the lease's name.
pub(super) fn describe_loss(name: Quoted<'_>, reason: &Error) -> Error {
    reason.with_code(Code::Lost).after(format_args!("the lease on {name} was lost"))
}

/// Why a lease that renews has expired although no renewal failed.
pub(super) fn describe_blocked_process() -> Error {
    Error::new(Code::Lost, "it expired while this process was blocked or suspended")
        .with_remedies(&[RAISE_TTL, Remedy::for_api("acquire", "yield to the event loop")])
}

pub(super) fn describe_fixed_ttl_end() -> Error {
    Error::new(Code::Lost, "its fixed ttl ran out")
        .with_remedies(&[RAISE_TTL, Remedy::for_api("extend", "call extend() in time")])
}

pub(super) fn describe_overload(limit: usize) -> Error {
    Error::new(Code::Overloaded, format!("this client has {limit} calls and leases open, which is the limit"))
        .with_remedies(&[Remedy::new("release some"), Remedy::new("slow down")])
}
