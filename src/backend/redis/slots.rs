//! Cluster hash slots.

use crc::{CRC_16_XMODEM, Crc};

pub(crate) const SLOT_COUNT: usize = 16_384;
static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);

pub(crate) fn find_hash_tag(key: &str) -> Option<&str> {
    let (tag, _) = key.split_once('{')?.1.split_once('}')?;
    Some(tag).filter(|tag| !tag.is_empty())
}

pub(crate) fn compute_slot(key: &str) -> u16 {
    CRC.checksum(find_hash_tag(key).unwrap_or(key).as_bytes()) % SLOT_COUNT as u16
}

/// For each slot, the smallest positive number that hashes to it: the tag of its token counter.
#[derive(Debug, Default)]
pub(crate) struct SlotTags {
    /// By slot; 0 if not found yet.
    tags: Vec<u32>,
    last_candidate: u32,
}

impl SlotTags {
    pub(super) fn find_tag(&mut self, slot: u16) -> u32 {
        self.tags.resize(SLOT_COUNT, 0);
        while self.tags[usize::from(slot)] == 0 {
            self.last_candidate += 1;
            let tag =
                &mut self.tags[usize::from(compute_slot(itoa::Buffer::new().format(self.last_candidate)))];
            if *tag == 0 {
                *tag = self.last_candidate;
            }
        }
        self.tags[usize::from(slot)]
    }
}
