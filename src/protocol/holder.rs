use super::constants::PLACEHOLDER_BASE;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The identity of one hold on the server. It is never used again after its release, so a
/// request that arrives late cannot touch a later hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub client: u64,
    pub serial: u64,
}

/// A holder's text, `<16 hex digits>:<decimal>`, off the heap.
pub(crate) struct HolderText {
    bytes: [u8; 37],
    length: usize,
}

impl Holder {
    pub(crate) fn text(self) -> HolderText {
        let mut bytes = [b':'; 37];
        for (index, byte) in bytes[..16].iter_mut().enumerate() {
            *byte = b"0123456789abcdef"[(self.client >> (60 - 4 * index)) as usize & 15];
        }
        let mut buffer = itoa::Buffer::new();
        let serial = buffer.format(self.serial).as_bytes();
        let length = 17 + serial.len();
        bytes[17..length].copy_from_slice(serial);
        HolderText { bytes, length }
    }

    /// The holder to which a forced release renames this one's hold, as `lock_hash.lua` does.
    pub(crate) fn to_placeholder(self) -> Self {
        Self { serial: PLACEHOLDER_BASE + self.serial % (1 << 32), ..self }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (client, serial) = text.split_once(':')?;
        let holder = Self { client: u64::from_str_radix(client, 16).ok()?, serial: serial.parse().ok()? };
        (holder.text().as_bytes() == text.as_bytes()).then_some(holder)
    }

    /// The first 14 bytes of the ids of its permits, which Redisson requires to be 16 raw bytes.
    pub(crate) fn permit_stem(self) -> [u8; 14] {
        let mut stem = [0; 14];
        stem[..8].copy_from_slice(&self.client.to_be_bytes());
        stem[8..].copy_from_slice(&self.serial.to_be_bytes()[2..]);
        stem
    }

    pub(crate) fn of_permit(id: &[u8]) -> Option<Self> {
        let id = u128::from_be_bytes(id.try_into().ok()?);
        Some(Self { client: (id >> 64) as u64, serial: id as u64 >> 16 })
    }
}

impl HolderText {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(self.text().as_bytes()))
    }
}
