//! Mutation tests for parsers: a valid sample is damaged at random, with fixed seeds.

use std::fmt::Display;

use fastrand::Rng;

use super::allocations;

/// No parser may hold more than this for a sample of a few KiB, whatever the damage.
const MEMORY_CAP: usize = 16 << 20;
const ROUNDS: u64 = 3000;
/// Values that are likely to upset any parser.
const EDGES: [&[u8]; 8] = [b"0", b"-1", b"99999999999", b"\0", b"\xff\xff\xff\x7f", b"\x1b[2J", b"\n", "é".as_bytes()];

/// Gives `parse` damaged copies of `sample`. Some of the damage inserts `pieces`, which are fragments of the format's
/// syntax. The test fails if `parse` panics, exceeds the memory cap, or puts a control character in a message.
pub fn survive<T, E: Display>(sample: &[u8], pieces: &[&str], parse: impl Fn(&[u8]) -> Result<T, E>) {
    assert!(parse(sample).is_ok(), "the sample itself is refused");
    let pieces: Vec<&[u8]> = pieces.iter().map(|piece| piece.as_bytes()).chain(EDGES).collect();
    let mut accepted = 0;
    for seed in 0..ROUNDS {
        let (mut rng, mut bytes) = (Rng::with_seed(seed), sample.to_vec());
        for _ in 0..rng.u8(1..3) {
            damage(&mut bytes, &pieces, &mut rng);
        }
        let (refusal, used) = allocations::measure(|| parse(&bytes).err().map(|cause| cause.to_string()));
        assert!(used.peak <= MEMORY_CAP, "seed {seed}: {} bytes", used.peak);
        let is_control = |c: char| c.is_control() && c != '\n' && c != '\t';
        match refusal {
            Some(message) => assert!(!message.contains(is_control), "seed {seed}: {message:?}"),
            None => accepted += 1,
        }
    }
    assert!((ROUNDS / 100..ROUNDS * 99 / 100).contains(&accepted), "{accepted} were accepted, which proves little");
}

fn damage(bytes: &mut Vec<u8>, pieces: &[&[u8]], rng: &mut Rng) {
    let (at, piece) = (rng.usize(..=bytes.len()), pieces[rng.usize(..pieces.len())]);
    let (removed, new) = match rng.u8(..8) {
        0 => (bytes.len(), Vec::new()),
        1 => (1, vec![rng.u8(..)]),
        2 => (rng.usize(1..12), Vec::new()),
        3 => (0, bytes.iter().skip(rng.usize(..=bytes.len())).take(rng.usize(..40)).copied().collect()),
        4 => (0, piece.repeat(rng.usize(..600))),
        5 => (piece.len(), piece.to_vec()),
        _ => (rng.usize(..2), piece.to_vec()),
    };
    bytes.splice(at..bytes.len().min(at + removed), new);
}
