//! Writes a set of banks as text, for messages and for `inspect`.

use super::Xclbin;

/// The banks at these positions, written as in a link config: `DDR[1], HBM[0:3]`. A group is written as its members.
pub fn bank_names(xclbin: &Xclbin, banks: impl IntoIterator<Item = usize>) -> String {
    let members = banks.into_iter().flat_map(|bank| match xclbin.group(bank) {
        [] => vec![bank],
        members => members.to_vec(),
    });
    let mut tags: Vec<&str> = members.map(|bank| xclbin.banks()[bank].tag.as_str()).collect();
    tags.sort_by_key(|&tag| split(tag).unwrap_or((tag, 0)));
    tags.dedup();
    let runs = tags.chunk_by(|a, b| follows(a, b)).map(|run| match (split(run[0]), split(run[run.len() - 1])) {
        (Some((kind, first)), Some((_, last))) if first != last => format!("{kind}[{first}:{last}]"),
        _ => run[0].to_owned(),
    });
    runs.collect::<Vec<_>>().join(", ")
}

/// Whether `next` is the bank after `tag`, as `HBM[4]` is after `HBM[3]`.
pub fn follows(tag: &str, next: &str) -> bool {
    split(tag).zip(split(next)).is_some_and(|(a, b)| a.0 == b.0 && a.1.checked_add(1) == Some(b.1))
}

/// Splits a tag such as `HBM[3]` into its kind and its number.
fn split(tag: &str) -> Option<(&str, u32)> {
    let (kind, number) = tag.strip_suffix(']')?.split_once('[')?;
    Some((kind, number.parse().ok()?))
}
