//! Sets glibc's allocator so that a long-lived server stays small.

/// A guard that makes the allocator return large freed blocks to the system while it lives.
///
/// glibc otherwise keeps them, per thread, which adds half again to the peak of an index build. The
/// usual behaviour returns afterwards, because inference reuses large blocks constantly.
pub struct LowMemoryGuard(());

impl LowMemoryGuard {
    /// Switches the allocator to low-memory mode until the guard is dropped.
    pub fn begin() -> Self {
        keep_blocks_up_to(128 << 10);
        Self(())
    }
}

impl Drop for LowMemoryGuard {
    fn drop(&mut self) {
        keep_blocks_up_to(32 << 20);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_blocks_up_to(bytes: i32) {
    // SAFETY: `mallopt` takes plain integers, and locks the allocator while it applies them.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, bytes);
        libc::mallopt(libc::M_TRIM_THRESHOLD, bytes * 2);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn keep_blocks_up_to(_bytes: i32) {}

/// Makes all threads allocate from one heap, which suits a server that does one thing at a time.
///
/// glibc otherwise gives each thread a heap of its own, and grows it with a system call a page.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes plain integers, and locks the allocator while it applies them.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
