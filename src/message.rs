//! Error messages that JavaScript also needs, for calls that it rejects without an engine.

/// Defines each message as a constant in Rust and in the generated TypeScript.
macro_rules! define_messages {
    ($($name:ident = $text:literal;)*) => {
        $(pub(crate) const $name: &str = $text;)*

        #[cfg(feature = "wasm")]
        #[wasm_bindgen::prelude::wasm_bindgen(typescript_custom_section)]
        const DECLARATIONS: &str = concat!($("export const ", stringify!($name), " = \"", $text, "\";\n"),*);
    };
}

define_messages! {
    CLOSED_PROBLEM = "the client is closed";
    CLOSED_REMEDY = "call connect() for a new one";
    LEASE_ENDED_MESSAGE = "the lease has ended; acquire it again";
}
