//! Patches a copy of Debian's build of XRT 2.13's emulation libraries, which have a fault.
//!
//! Their `alloc_void` drops the pointer that `realloc` returns, so the first message that outgrows
//! the buffer corrupts the heap. The function is bound inside the library and cannot be
//! interposed. The compiler left the missing store just before the place that the success path
//! jumps to, so the repair is to make that jump 7 bytes shorter.

use object::{Object, ObjectSection, ObjectSymbol};

/// The length of the missing store, `mov %rax, buffer(%reg)`.
const STORE_LENGTH: u8 = 7;

/// Patches `library` if it has exactly this fault, and says whether it had.
pub(super) fn patch(library: &mut [u8]) -> bool {
    let function = alloc_void(library).and_then(|range| library.get_mut(range));
    function.is_some_and(patch_function)
}

/// Where the function's code is in the file.
fn alloc_void(library: &[u8]) -> Option<std::ops::Range<usize>> {
    let file = object::File::parse(library).ok().filter(|file| file.architecture() == object::Architecture::X86_64)?;
    let symbol =
        file.dynamic_symbols().find(|symbol| symbol.name().is_ok_and(|name| name.ends_with("Shim10alloc_voidEm")))?;
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let start = section.file_range()?.0.checked_add(symbol.address().checked_sub(section.address())?)?;
    Some(start as usize..start.checked_add(symbol.size())? as usize)
}

fn patch_function(code: &mut [u8]) -> bool {
    let Some(at) = (0..code.len()).find_map(|start| faulty_jump(code, start)) else {
        return false;
    };
    code[at] -= STORE_LENGTH;
    true
}

/// The position of the jump's displacement, if the faulty sequence begins at `start`.
fn faulty_jump(code: &[u8], start: usize) -> Option<usize> {
    #[rustfmt::skip]
    let &[
        0x48, 0x8b, 0xbf, a, b, c, d,   // mov buffer(%rdi), %rdi
        0xe8, _, _, _, _,               // call realloc
        0x48, 0x85, 0xc0,               // test %rax, %rax
        0x75, displacement,             // jne, with nothing stored
        0x48, 0x8b, this @ 0xb8..=0xbf, // mov buffer(%this), %rdi
    ] = code.get(start..start + 20)? else {
        return None;
    };
    let after_jump = start + 17;
    let store = after_jump.checked_add_signed(displacement.cast_signed().checked_sub_unsigned(STORE_LENGTH)?.into())?;
    let stores_buffer = code.get(store..store + 7)? == [0x48, 0x89, 0x80 | (this & 7), a, b, c, d];
    (displacement >= 0x80 && stores_buffer).then_some(after_jump - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A store, a return, and the `realloc` path, with `this` in the given register.
    fn function(register: u8, displacement: i8) -> Vec<u8> {
        let buffer = [0x10, 0x02, 0, 0];
        let realloc = [0xe8, 1, 2, 3, 4, 0x48, 0x85, 0xc0, 0x75, displacement.cast_unsigned()];
        let (store, load) = ([0x48, 0x89, 0x80 | register], [0x48, 0x8b, 0xb8 | register]);
        [&store[..], &buffer, &[0xc3, 0x48, 0x8b, 0xbf], &buffer, &realloc, &load, &buffer].concat()
    }

    #[test]
    fn the_jump_is_moved_onto_the_store_once() {
        for register in [3, 5] {
            let mut code = function(register, -18);
            assert!(patch_function(&mut code));
            assert_eq!(code, function(register, -25));
            assert!(!patch_function(&mut code));
        }
    }

    #[test]
    fn anything_else_is_left_alone() {
        let mut stores_another_field = function(3, -18);
        stores_another_field[3] = 0x18;
        assert!(!patch_function(&mut stores_another_field));
        assert!(!patch_function(&mut function(3, -17)));
        assert!(!patch(&mut function(3, -18)));
    }
}
