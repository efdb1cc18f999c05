//! The module's allocator.

// Smaller than the default allocator, and faster for the engine's short-lived allocations.
#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: rlsf::SmallGlobalTlsf = rlsf::SmallGlobalTlsf::new();

/// Grows the memory in steps of 1/32 of its size. The allocator requests one page at a time, and
/// each request may trigger a garbage collection in the runtime.
#[derive(Default)]
pub(super) struct Headroom {
    page_count: usize,
}

impl Headroom {
    pub(super) fn reserve(&mut self) {
        const PAGE_BYTES: usize = 1 << 16;
        const MIN_PAGE_COUNT: usize = 64;
        let page_count = count_pages();
        if page_count > self.page_count.max(MIN_PAGE_COUNT) {
            let mut buffer = Vec::<u8>::new();
            buffer.try_reserve_exact(page_count / 32 * PAGE_BYTES).ok();
            drop(std::hint::black_box(buffer));
            self.page_count = count_pages();
        }
    }
}

fn count_pages() -> usize {
    cfg_select! {
        target_arch = "wasm32" => std::arch::wasm32::memory_size::<0>(),
        _ => 0,
    }
}
