//! The Redis wire protocol, versions 2 and 3.

mod decode;
mod encode;

pub use decode::{Decoder, MAX_DEPTH, MAX_LINE_BYTES, MAX_REPLY_BYTES, Malformed};
pub use encode::{CommandSink, Encoder};

/// One reply or push.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// Any of the three null types.
    Null,
    /// An integer, or a boolean as 0 or 1.
    Int(i64),
    /// A simple, bulk or verbatim string. Doubles and big numbers stay text too.
    Bytes(Vec<u8>),
    /// An error reply.
    Error(String),
    /// An array or set, or a map as alternating keys and values, which is how RESP2 sends one.
    List(Vec<Value>),
    /// A message that answers no command.
    Push(Vec<Value>),
}

impl Value {
    /// The text of a string that is valid UTF-8.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Bytes(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// An integer, whether it was sent as one or as text.
    pub fn int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            _ => self.text()?.parse().ok(),
        }
    }

    /// The items of a list; none for any other value.
    pub fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The value under `key` in a map.
    pub fn field(&self, key: &str) -> Option<&Value> {
        let mut pairs = self.items().as_chunks::<2>().0.iter();
        pairs.find(|pair| pair[0].text() == Some(key)).map(|pair| &pair[1])
    }

    /// The text under `key` in a map.
    pub fn text_field(&self, key: &str) -> Option<&str> {
        self.field(key)?.text()
    }
}
