//! Follows a kernel through its calls without running it, and records what it does to memory.
//!
//! Each call is followed with its own arguments, so a stream is known however many references it has passed through,
//! and a branch that constants rule out is never entered. Integers are kept as sums of unknowns, which is enough to
//! know most trip counts and array indexes. What cannot be known becomes a new unknown, and rules say nothing of it.

mod calls;
mod event;
mod expressions;
mod library;
mod loops;
mod number;
mod regions;
mod statements;
mod walker;

pub use self::event::{
    Access, AccessKind, Branch, Choice, Event, LoopRun, ObjectId, Place, Process, Region, Scope, Step, StreamUse,
    Trace, accesses, all_events,
};
pub use self::number::{Linear, Source, SymbolId, SymbolKind};
pub use self::walker::trace;
pub use crate::syntax::{
    Operation, class_of, described, is_full_unroll, is_inlined, is_on, is_user_call, operation, plain_variable,
    pragmas_in, referred, word_of,
};
