//! Errors, and the escaping of untrusted text in their messages.

use crate::message::{CLOSED_PROBLEM, CLOSED_REMEDY};
use serde::Serialize;
use std::{
    fmt::{self, Display, Write},
    rc::Rc,
};

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// `wait` elapsed while another holder had the name.
    Timeout,
    /// The server did not reply.
    Unavailable,
    /// The lease ended before it was released.
    Lost,
    /// Too few replicas acknowledged the write.
    NotReplicated,
    /// The server may have dropped locks, or may be about to.
    UnsafeServer,
    /// The credentials were rejected, or lack a permission.
    Auth,
    /// The key holds other data, or another kind of synchronizer.
    NameConflict,
    /// The arguments are invalid, so a retry cannot succeed.
    InvalidArgument,
    /// A documented limit was reached.
    Overloaded,
    /// The peer violated the Redis protocol.
    Protocol,
    /// The server rejected the command.
    Server,
    /// The client has been closed.
    Closed,
}

/// A failure. Its message has the form `problem; remedy, remedy, or remedy`. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error(Rc<ErrorDetails>);

#[derive(Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
struct ErrorDetails {
    code: Code,
    /// `problem` and `remedies`, formatted for a user of the library.
    message: String,
    problem: String,
    remedies: Vec<Remedy>,
    cause: Option<String>,
}

/// One way to resolve an [`Error`], as an imperative clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "wasm", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub(crate) struct Remedy {
    text: &'static str,
    /// The option or method of the JavaScript API that `text` refers to. The command line replaces
    /// such a remedy with one that names its flag, or omits it if there is no flag.
    api_name: Option<&'static str>,
}

impl Remedy {
    /// A remedy that applies to every caller, such as a change to the server.
    pub(crate) const fn new(text: &'static str) -> Self {
        Self { text, api_name: None }
    }

    /// A remedy that requires the option or method `api_name`.
    pub(crate) const fn for_api(api_name: &'static str, text: &'static str) -> Self {
        Self { api_name: Some(api_name), ..Self::new(text) }
    }
}

impl Error {
    /// `problem` states what happened. Advice belongs in [`Self::with_remedies`].
    pub(crate) fn new(code: Code, problem: impl Into<String>) -> Self {
        Self::caused(code, problem.into(), None)
    }

    /// `cause` is the server's error reply or the socket's error message.
    pub(crate) fn caused(code: Code, problem: String, cause: Option<&str>) -> Self {
        Self::from_parts(code, problem, &[], cause.map(|cause| Escaped(cause).to_string()))
    }

    fn from_parts(code: Code, problem: String, remedies: &[Remedy], cause: Option<String>) -> Self {
        let mut message = problem.clone();
        for (index, remedy) in remedies.iter().enumerate() {
            message += match index {
                0 => "; ",
                _ if index + 1 == remedies.len() => ", or ",
                _ => ", ",
            };
            message += remedy.text;
        }
        Self(Rc::new(ErrorDetails { code, message, problem, remedies: remedies.to_vec(), cause }))
    }

    /// The same failure with `remedies`, which are alternatives.
    pub(crate) fn with_remedies(&self, remedies: &[Remedy]) -> Self {
        Self::from_parts(self.code(), self.0.problem.clone(), remedies, self.0.cause.clone())
    }

    pub(crate) fn with_code(&self, code: Code) -> Self {
        Self::from_parts(code, self.0.problem.clone(), &self.0.remedies, self.0.cause.clone())
    }

    /// The same failure, with `context` and a colon before its problem.
    pub(crate) fn after(&self, context: fmt::Arguments<'_>) -> Self {
        let problem = format!("{context}: {}", self.0.problem);
        Self::from_parts(self.code(), problem, &self.0.remedies, self.0.cause.clone())
    }

    pub(crate) fn closed() -> Self {
        Self::new(Code::Closed, CLOSED_PROBLEM).with_remedies(&[Remedy::for_api("connect", CLOSED_REMEDY)])
    }

    /// The category of the failure.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The server's error reply or the socket's error message, if the failure originated there.
    pub fn cause(&self) -> Option<&str> {
        self.0.cause.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// Untrusted text, truncated, with control and bidirectional formatting characters escaped.
pub(crate) struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_CHARACTERS: usize = 300;
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(MAX_CHARACTERS) {
            match character {
                '\0'..' ' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                    write!(out, "\\u{:04x}", u32::from(character))?;
                }
                _ => out.write_char(character)?,
            }
        }
        characters.next().map_or(Ok(()), |_| out.write_char('…'))
    }
}

/// [`Escaped`] text in quotes.
pub(crate) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", Escaped(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_lists_remedies_as_alternatives() {
        let remedies = [Remedy::new("a"), Remedy::new("b"), Remedy::for_api("c", "set `c`")];
        let expected = ["failed", "failed; a", "failed; a, or b", "failed; a, b, or set `c`"];
        for (count, message) in expected.into_iter().enumerate() {
            let error = Error::new(Code::Server, "failed").with_remedies(&remedies[..count]);
            assert_eq!(error.to_string(), message);
        }
    }

    #[test]
    fn context_keeps_the_remedies_and_the_cause() {
        let error = Error::caused(Code::Server, "failed".into(), Some("ERR"))
            .with_remedies(&[Remedy::new("retry")])
            .after(format_args!("call {}", 1));
        assert_eq!(error.to_string(), "call 1: failed; retry");
        assert_eq!((&*error.0.problem, error.cause()), ("call 1: failed", Some("ERR")));
    }
}
