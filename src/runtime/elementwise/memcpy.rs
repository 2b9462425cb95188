//! One copy between a caller's array and a station's buffer.
#![allow(unsafe_code)]

/// The bytes that a cache moves at a time.
const LINE: usize = 64;

pub(super) struct Memcpy {
    pub from: *const u8,
    pub to: *mut u8,
    pub size: usize,
}

// SAFETY: it is only a description. Carrying it out is unsafe.
unsafe impl Send for Memcpy {}

impl Memcpy {
    /// Up to `size` bytes of it, from `at` on.
    pub fn part(&self, at: usize, size: usize) -> Self {
        Self { from: self.from.wrapping_add(at), to: self.to.wrapping_add(at), size: size.min(self.size - at) }
    }

    /// # Safety
    /// Both sides must still be there, and nothing else may be using these bytes of them.
    pub unsafe fn run(&self) {
        // SAFETY: one side is a caller's and the other a station's, so they do not overlap.
        unsafe { std::ptr::copy_nonoverlapping(self.from, self.to, self.size) }
    }

    /// For a piece of an array that is far larger than the caches, which the C library cannot know.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_past_the_caches(&self) {
        let head = self.part(0, self.to.align_offset(LINE));
        let lines = self.part(head.size, (self.size - head.size) / LINE * LINE);
        // SAFETY: the three parts are the whole, and the middle one is whole, aligned lines.
        unsafe {
            head.run();
            lines.stream();
            self.part(head.size + lines.size, LINE).run();
        }
    }

    /// Writes whole, aligned lines without first reading them.
    #[cfg(target_arch = "x86_64")]
    unsafe fn stream(&self) {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        // SAFETY: every x86-64 has these, and the fence makes the stores visible before any later one.
        unsafe {
            for at in (0..self.size).step_by(size_of::<__m128i>()) {
                _mm_stream_si128(self.to.add(at).cast(), _mm_loadu_si128(self.from.add(at).cast()));
            }
            _mm_sfence();
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    unsafe fn stream(&self) {
        // SAFETY: the caller's promise is the same.
        unsafe { self.run() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_alignment_and_size_copies_just_its_bytes() {
        let from: Vec<u8> = (1..=255).collect();
        for (start, size) in (0..LINE).flat_map(|start| (0..200).map(move |size| (start, size))) {
            let mut to = [0; 300];
            // SAFETY: both sides have room, and are ours.
            unsafe { Memcpy { from: from[3..].as_ptr(), to: to[start..].as_mut_ptr(), size }.run_past_the_caches() };
            assert_eq!(to[..], [&vec![0; start], &from[3..3 + size], &vec![0; 300 - start - size]].concat());
        }
    }
}
