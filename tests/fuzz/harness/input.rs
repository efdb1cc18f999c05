/// Reads choices from the fuzzer's bytes. Once they are exhausted every choice is index 0, which
/// injects no fault.
pub(super) struct FuzzInput<'a>(&'a [u8]);

impl<'a> FuzzInput<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn read_index(&mut self, limit: usize) -> usize {
        let bytes = self.take(if limit > 256 { 2 } else { 1 });
        bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)) % limit.max(1)
    }

    pub(super) fn read_one_in(&mut self, odds: usize) -> bool {
        self.read_index(odds) == odds - 1
    }

    pub(super) fn choose<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.read_index(items.len())]
    }

    pub(super) fn read_bytes(&mut self) -> &'a [u8] {
        let length = self.read_index(24);
        self.take(length)
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(length.min(self.0.len()));
        self.0 = rest;
        taken
    }
}
