//! No damage to a file may cause a panic, a hang or a large allocation.

use fastrand::Rng;
use xclhost_testing::allocations;

use super::super::loadable::Loadable;
use super::{Kind, Sample, Xclbin, device_tree};

/// Reading and checking a file may hold this many bytes for each of the file's.
const MEMORY_FACTOR: usize = 8;
/// Room for a message, however short the file.
const MEMORY_FLOOR: usize = 2048;

/// A valid file with every kind of section that we read.
fn valid_file(rng: &mut Rng) -> Vec<u8> {
    let sample = Sample::random(rng);
    let mut sections = sample.image().sections().unwrap();
    for (group, plain) in [(Kind::GROUP_TOPOLOGY, Kind::MEM_TOPOLOGY), (Kind::GROUP_CONNECTIVITY, Kind::CONNECTIVITY)] {
        sections.push((group, sections.iter().find(|section| section.0 == plain).unwrap().1.clone()));
    }
    sections.push((Kind::CLOCK_FREQ_TOPOLOGY, [&[1, 0][..], &[0; 136]].concat()));
    sections.push((Kind::PARTITION_METADATA, device_tree(&["0123"])));
    // Damage should mostly land on what is parsed.
    sections.retain(|section| section.0 != Kind::BUILD_METADATA);
    sample.image().assemble(&sections).unwrap()
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    const EDGES: [u64; 9] = [0, 1, 0xff, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 32, 1 << 63, u64::MAX];
    const XML: [&[u8]; 8] = [b"<", b">", b"\"", b"&", b"&#x1b;", b"<kernel name=\"k\">", b"id=\"99999\" ", b"<!--"];
    // Half of the damage goes to the header and the section table.
    let at = if rng.bool() { rng.usize(..bytes.len().min(820)) } else { rng.usize(..bytes.len()) };
    let (at, new) = match rng.u8(..8) {
        0 => return bytes.truncate(at + 1),
        1 => (at, vec![bytes[at] ^ 1 << rng.u8(..8)]),
        2 => (at, vec![rng.u8(..)]),
        3 | 4 => (at & !3, rng.choice(EDGES).unwrap().to_le_bytes()[..4 << rng.u8(..2)].to_vec()),
        5 => (at & !3, rng.u32(..bytes.len() as u32).to_le_bytes().to_vec()),
        6 => (at, rng.choice(XML).unwrap().to_vec()),
        _ => (at, bytes[rng.usize(..bytes.len())..].iter().take(rng.usize(..200)).copied().collect()),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
}

fn survive(mutations: u64) {
    let files: Vec<Vec<u8>> = (0..16).map(|seed| valid_file(&mut Rng::with_seed(seed))).collect();
    let (mut accepted, mut worst) = (0, 0f64);
    for seed in 0..mutations {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = rng.choice(&files).unwrap().clone();
        (0..rng.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
        let size = bytes.len();
        let (read, used) = allocations::measure(|| {
            let read = Xclbin::from_bytes("mutant", bytes)?;
            Loadable::new(&read).map(|_| read)
        });
        assert!(used.peak <= MEMORY_FACTOR * size + MEMORY_FLOOR, "seed {seed}: {} bytes for {size}", used.peak);
        worst = worst.max(used.peak as f64 / size.max(MEMORY_FLOOR) as f64);
        let shown = match &read {
            Ok(read) => {
                let kernels = read.kernels().iter().map(|kernel| kernel.to_string());
                let units =
                    read.kernels().iter().flat_map(|kernel| &kernel.compute_units).map(|unit| unit.name.clone());
                let others = [read.platform().to_owned(), super::bank_names(read, 0..read.banks().len())];
                kernels.chain(units).chain(others).chain(read.shell().interface_uuids.clone()).collect()
            }
            Err(error) => error.to_string().replace(['\n', '\t'], " "),
        };
        assert!(!shown.contains(char::is_control), "seed {seed}: {shown:?}");
        accepted += u64::from(read.is_ok());
    }
    println!("{accepted} of {mutations} were accepted; memory peaked at {worst:.1} times the file's size");
    assert!((mutations / 10..mutations * 9 / 10).contains(&accepted), "the mutations prove little");
}

#[test]
fn mutations_are_survived() {
    survive(10_000);
}

#[test]
#[ignore = "takes minutes"]
fn a_million_mutations_are_survived() {
    survive(1_000_000);
}
