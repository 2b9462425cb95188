//! The `#[test]` attribute of the integration tests in `host_tests/`. It is never published.
//!
//! Those tests have their own runner, which Rust's built-in attribute cannot reach. Only a crate
//! such as this one can define an attribute, and it leaves the work to `host_tests/support/runner.rs`.
//!
//! `libtest-mimic-collect` (read, not built) has such an attribute, but does not let the runner
//! wrap each test, which it must do to name the test's thread and to see that it skipped.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Expands to `register_test! { FUNCTION }`.
#[proc_macro_attribute]
pub fn test(_arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut call: TokenStream = "register_test!".parse().expect("these are valid tokens");
    call.extend([TokenTree::Group(Group::new(Delimiter::Brace, function))]);
    call
}
