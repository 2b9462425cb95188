//! One copy between a caller's array and a buffer's host copy.

/// The bytes that a cache moves at a time.
const LINE: usize = 64;
#[cfg(target_arch = "x86_64")]
const PAGE: usize = 4096;
#[cfg(target_arch = "x86_64")]
const BLOCK: usize = 4 * PAGE;

pub(super) struct Memcpy {
    pub from: *const u8,
    pub to: *mut u8,
    pub size: usize,
}

// SAFETY: it is only a description. Carrying it out is unsafe.
unsafe impl Send for Memcpy {}

impl Memcpy {
    /// The copy of up to `size` of its bytes, from the offset `at` on.
    pub fn part(&self, at: usize, size: usize) -> Self {
        Self { from: self.from.wrapping_add(at), to: self.to.wrapping_add(at), size: size.min(self.size - at) }
    }

    /// # Safety
    /// Both sides must be alive and must not overlap. Nothing else may write the source or use the destination.
    pub unsafe fn run(&self) {
        // SAFETY: the caller has promised what this needs.
        unsafe { std::ptr::copy_nonoverlapping(self.from, self.to, self.size) }
    }

    /// As [`Self::run`], but bypasses the caches. That is faster for a piece of an array far larger than they are.
    /// The C library's `memcpy` sees only the piece, so it would use them.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub unsafe fn run_past_the_caches(&self) {
        let head = self.part(0, self.to.align_offset(LINE));
        let lines = self.part(head.size, (self.size - head.size) / LINE * LINE);
        // SAFETY: the three parts make up the copy, and the middle one consists of whole, aligned cache lines.
        unsafe {
            head.run();
            lines.stream();
            self.part(head.size + lines.size, LINE).run();
        }
    }

    /// Writes the destination without first reading it into the cache.
    ///
    /// # Safety
    /// As for [`Self::run`], and the destination must consist of whole, aligned cache lines.
    #[cfg(target_arch = "x86_64")]
    unsafe fn stream(&self) {
        use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        // SAFETY: every x86-64 has these instructions, and the fence makes the stores visible before any later one.
        unsafe {
            let copy_line = |line: usize| {
                for at in (line..line + LINE).step_by(size_of::<__m128i>()) {
                    _mm_stream_si128(self.to.add(at).cast(), _mm_loadu_si128(self.from.add(at).cast()));
                }
            };
            // A processor prefetches only within a page, so reading several pages at once keeps more loads under way.
            let in_blocks = self.size / BLOCK * BLOCK;
            for block in (0..in_blocks).step_by(BLOCK) {
                for first in (block..block + PAGE).step_by(LINE) {
                    (first..first + BLOCK).step_by(PAGE).for_each(copy_line);
                }
            }
            (in_blocks..self.size).step_by(LINE).for_each(copy_line);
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
    fn a_copy_of_several_pages_puts_every_byte_in_its_place() {
        let from: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(1..)).take(70_000).collect();
        for size in [16_383, 16_384, 16_384 + LINE, 65_536, 69_999] {
            let mut to = vec![0; from.len()];
            // SAFETY: both sides have room, and are ours.
            unsafe { Memcpy { from: from.as_ptr(), to: to.as_mut_ptr(), size }.run_past_the_caches() };
            assert!(to[..size] == from[..size] && to[size..].iter().all(|&byte| byte == 0), "{size}");
        }
    }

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
