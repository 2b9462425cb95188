//! Where a card puts a buffer, and whether there is room.
//!
//! XRT's `sw_emu` forgives wrong banks and full ones, so this goes by the xclbin's word on every
//! target. What passes in emulation then fits on the card.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use xclhost_base::{Result, bail, lock, text};
use xclhost_xclbin::bank_names::{bank_names, follows};
use xclhost_xclbin::{ArgKind, Xclbin};

/// XRT's buffers take whole pages.
const PAGE: u64 = 4096;
/// XRT reports 4 GiB as its limit, which it does not check, and a buffer of just that size fails.
const LARGEST: u64 = (4 << 30) - PAGE;

/// One bank, or a group of them. XRT takes the greatest of the places that it may choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    is_group: bool,
    first: usize,
    last: usize,
}

impl Place {
    fn holds(self, other: Self) -> bool {
        self.first <= other.first && other.last <= self.last
    }
}

/// The places in which an argument that is wired to `banks` can use a buffer.
pub(crate) fn reach(xclbin: &Xclbin, banks: &[usize]) -> BTreeSet<Place> {
    let place = |&bank: &usize| match xclbin.group(bank) {
        [first, .., last] => Place { is_group: true, first: *first, last: *last },
        _ => Place { is_group: false, first: bank, last: bank },
    };
    let mut places: BTreeSet<Place> = banks.iter().map(place).collect();
    // Vitis would have made a group of the banks, but only if they are all one run.
    let is_next =
        |pair: &[usize]| pair[0] + 1 == pair[1] && follows(&xclbin.banks()[pair[0]].tag, &xclbin.banks()[pair[1]].tag);
    if let &[first, .., last] = banks
        && xclbin.is_built_by_xclhost()
        && banks.windows(2).all(is_next)
    {
        places.insert(Place { is_group: true, first, last });
    }
    places
}

/// The memory of a card that holds one image.
pub(crate) struct Banks {
    xclbin: Xclbin,
    /// The place that every argument reaches, if there is one. XRT then puts every buffer there.
    common: Option<Place>,
    taken: Mutex<BTreeMap<Place, u64>>,
}

/// A buffer's share of a bank, until it is dropped.
pub(crate) struct Reservation {
    banks: Arc<Banks>,
    pub place: Place,
    size: AtomicU64,
}

impl Banks {
    pub fn new(xclbin: &Xclbin) -> Self {
        let reaches = xclbin.kernels().iter().flat_map(|kernel| {
            let buffers = kernel.args.iter().filter(|arg| arg.kind == ArgKind::Buffer);
            buffers.flat_map(|arg| kernel.compute_units.iter().map(|unit| reach(xclbin, unit.banks(arg.index))))
        });
        let common = reaches.reduce(|a, b| &a & &b).and_then(|mut places| places.pop_last());
        Self { xclbin: xclbin.clone(), common, taken: Mutex::default() }
    }

    pub fn names<'a>(&self, places: impl IntoIterator<Item = &'a Place>) -> String {
        bank_names(&self.xclbin, places.into_iter().flat_map(|place| place.first..=place.last))
    }

    /// XRT's choice for an argument with this reach.
    fn place(&self, reach: &BTreeSet<Place>) -> Option<Place> {
        reach.last().map(|&own| self.common.unwrap_or(own))
    }

    fn size(&self, place: Place) -> u64 {
        self.xclbin.banks()[place.first..=place.last].iter().fold(0, |sum, bank| sum.saturating_add(bank.size))
    }

    /// The size of the bank that such an argument's buffers go in.
    pub fn capacity(&self, reach: &BTreeSet<Place>) -> Option<u64> {
        self.place(reach).map(|place| self.size(place))
    }

    /// Whether that bank is in host memory. The driver goes by its tag.
    pub fn is_host(&self, reach: &BTreeSet<Place>) -> bool {
        self.place(reach).is_some_and(|place| self.xclbin.banks()[place.first].tag.eq_ignore_ascii_case("HOST[0]"))
    }

    /// Makes room for a buffer for the argument `name`, which has this reach.
    pub fn reserve(self: &Arc<Self>, name: &str, reach: &BTreeSet<Place>, size: u64) -> Result<Reservation> {
        let Some(place) = self.place(reach) else {
            bail!(Input, "`{name}` is wired to no memory bank; link the xclbin again with an `sp` line for it");
        };
        let (needs, pages) = (text::bytes(size), size.max(1).next_multiple_of(PAGE));
        let mut taken = lock(&self.taken);
        // The buffer also takes room in any group that holds its bank.
        for &outer in [&place].into_iter().chain(taken.keys().filter(|other| other.holds(place))) {
            let capacity = self.size(outer);
            let used: u64 = taken.iter().filter(|(inner, _)| outer.holds(**inner)).map(|(_, size)| size).sum();
            if used + pages > capacity {
                let others = if pages > capacity {
                    String::new()
                } else {
                    format!(", and other buffers take {}", text::bytes(used))
                };
                bail!(
                    Input,
                    "`{name}` needs {needs}, but its bank {} holds {}{others}; work in smaller pieces, or wire it to more banks",
                    self.names([&outer]),
                    text::bytes(capacity)
                );
            }
        }
        if size > LARGEST {
            let bank = self.names([&place]);
            bail!(
                Input,
                "`{name}` needs {needs} in {bank}, but one buffer of XRT's must be under 4 GiB; work in smaller pieces"
            );
        }
        *taken.entry(place).or_default() += pages;
        Ok(Reservation { banks: self.clone(), place, size: pages.into() })
    }
}

impl Reservation {
    /// Gives the room back now.
    pub fn release(&self) {
        let size = self.size.swap(0, Ordering::Relaxed);
        lock(&self.banks.taken).entry(self.place).and_modify(|taken| *taken -= size);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}
