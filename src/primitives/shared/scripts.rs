//! The scripts that `build.rs` has assembled.

#[derive(Debug)]
pub(crate) struct Script {
    /// Its bit in a connection's set of the scripts that the server has cached.
    pub bit: u32,
    pub sha: &'static str,
    /// Its source, in parts that the scripts share.
    pub parts: &'static [&'static str],
}

impl Script {
    /// Whether its source could cost a new TCP connection a round trip of its own, as the initial
    /// window is about 14 kB. Its hash is then tried first, which costs one only on a new server.
    pub(crate) fn is_long(&self) -> bool {
        self.parts.iter().map(|part| part.len()).sum::<usize>() > 12_000
    }
}

include!(concat!(env!("OUT_DIR"), "/scripts.rs"));
