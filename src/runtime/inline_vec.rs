//! The vector for the short lists of a launch.

/// Holds up to 8 items without allocating, so that an ordinary launch allocates nothing.
pub type InlineVec<T> = smallvec::SmallVec<[T; 8]>;
