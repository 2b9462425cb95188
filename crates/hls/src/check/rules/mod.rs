//! The rules, in a file for each subject.

mod access_order;
mod calls;
mod channels;
mod dependences;
mod fifo_depths;
mod initialisation;
mod loops;
mod memory;
mod ports;
mod pragma_places;
mod pragma_spelling;
mod region_form;
mod source_text;
mod streams;
mod types;
mod values;

pub use self::memory::{check_total_memory, memory_bits};
use super::design::Design;
use super::findings::Findings;

/// Applies every rule to one kernel.
pub fn apply(design: &Design, findings: &mut Findings) {
    let subjects = [
        calls::check,
        types::check,
        pragma_spelling::check,
        pragma_places::check,
        loops::check,
        dependences::check,
        region_form::check,
        channels::check,
        streams::check,
        fifo_depths::check,
        ports::check,
        access_order::check,
        initialisation::check,
        values::check,
        memory::check,
        source_text::check,
    ];
    subjects.iter().for_each(|check| check(design, findings));
}
