//! Keeps distinct names from sharing a key.

use super::{
    registry::get_primitive,
    shared::{
        constants::{RECEIPT_KEY_PREFIX, REVOCATION_CHANNEL_PREFIX, TOKEN_KEY},
        keys::strip_braces,
    },
};
use crate::{
    Code, Error,
    error::{Quoted, Remedy},
    protocol::Kind,
};

impl Kind {
    /// Refuses a `key`, prefix included, whose state Redisson's layout would mix with another's.
    pub(crate) fn check_key(self, key: &str) -> Result<(), Error> {
        let problem = match strip_braces(key) {
            Some(other) if get_primitive(self).redis.has_ambiguous_keys => {
                format!("would share its queue or permits with {}", Quoted(other))
            }
            _ if key.contains('{') && is_auxiliary_key(key) => "is another name's auxiliary key".into(),
            _ => return Ok(()),
        };
        let message = format!("the name {} {problem}", Quoted(key));
        Err(Error::new(Code::InvalidArgument, message)
            .with_remedies(&[Remedy::new("choose another, such as \"{tag}:name\"")]))
    }
}

fn is_auxiliary_key(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once([':', '=']) else { return false };
    prefix == RECEIPT_KEY_PREFIX
        || Kind::ALL.iter().any(|&kind| get_primitive(kind).redis.key_prefixes.contains(&prefix))
}

/// Refuses a `name`, without its prefix, that is reserved for the token counters.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    if name.starts_with(TOKEN_KEY) {
        let message = format!("names that start with \"{TOKEN_KEY}\" are the token counters'");
        return Err(Error::new(Code::NameConflict, message).with_remedies(&[Remedy::new("choose another")]));
    }
    Ok(())
}

/// The channel on which forced releases of names with `prefix` are published.
pub(crate) fn get_revocation_channel(prefix: &str) -> String {
    [REVOCATION_CHANNEL_PREFIX, prefix].concat()
}

/// The parts of the token counter's key. On a cluster, `slot_tag` puts it in the slot of a request.
pub(crate) fn create_token_key<'a>(prefix: &'a str, slot_tag: Option<&'a str>) -> [&'a str; 5] {
    let [open, tag, close] = slot_tag.map_or([""; 3], |tag| [":{", tag, "}"]);
    [prefix, TOKEN_KEY, open, tag, close]
}
