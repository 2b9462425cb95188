//! Which cards an entry means, and sharing the cards out among the entries.

use std::fmt;

use wildmatch::WildMatch;

use super::yaml;
use crate::device::Device;
use crate::error::{Result, error};
use crate::platform::Platform;

/// Every condition that is given must hold.
#[derive(Clone, Debug)]
pub(super) struct Selector {
    platform: Option<String>,
    bdf: Option<Bdf>,
    index: Option<usize>,
}

/// Domain, bus, device and function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bdf(u32, u8, u8, u8);

impl Bdf {
    fn parse(text: &str) -> Option<Self> {
        let (slot, function) = text.trim().split_once('.')?;
        let mut parts = slot.rsplitn(3, ':');
        let (device, bus) = (u8::from_str_radix(parts.next()?, 16).ok()?, u8::from_str_radix(parts.next()?, 16).ok()?);
        let domain = u32::from_str_radix(parts.next().unwrap_or("0"), 16).ok()?;
        Some(Self(domain, bus, device, function.parse().ok()?))
    }

    /// The index of the emulated card that has this address.
    fn emulated(self) -> Option<usize> {
        matches!(self, Self(0, 0, _, 0)).then_some(self.2.into())
    }
}

impl Selector {
    pub fn new(written: yaml::Select) -> Result<Self> {
        let bdf = written.bdf.map(|text| {
            Bdf::parse(&text).ok_or_else(|| error!(Input, "`bdf: {text}` is not a PCI address such as 0000:3b:00.1"))
        });
        Ok(Self { platform: written.platform, bdf: bdf.transpose()?, index: written.index })
    }

    /// Whether it means one particular card.
    pub fn is_exact(&self) -> bool {
        self.bdf.is_some() || self.index.is_some()
    }

    /// The position that the card must have among emulated ones.
    pub fn emulated_index(&self) -> Option<usize> {
        self.index.or(self.bdf.and_then(Bdf::emulated))
    }

    /// So that one manifest serves both, an emulated card stands in for a real card's address, and
    /// answers to the name that a real card of its kind would report.
    pub fn matches(&self, card: &Device) -> bool {
        let emulated = card.emulation().is_some();
        let named = |pattern: &String| {
            let pattern = WildMatch::new_case_insensitive(pattern);
            pattern.matches(card.name())
                || (emulated && Platform::named(card.name()).is_ok_and(|platform| pattern.matches(platform.shell())))
        };
        let addressed =
            |bdf: Bdf| card.bdf().and_then(Bdf::parse) == Some(bdf) || (emulated && bdf.emulated().is_none());
        self.platform.as_ref().is_none_or(named)
            && self.bdf.is_none_or(addressed)
            && self.index.is_none_or(|index| index == card.index())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bdf = self
            .bdf
            .map(|Bdf(domain, bus, device, function)| format!("bdf: {domain:04x}:{bus:02x}:{device:02x}.{function}"));
        let parts = [
            self.platform.as_ref().map(|pattern| format!("platform: {pattern}")),
            bdf,
            self.index.map(|index| format!("index: {index}")),
        ];
        write!(f, "{{ {} }}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

/// What one entry could take.
pub(super) struct Want {
    pub cards: Vec<usize>,
    /// Whether it also takes the cards that are left over.
    pub takes_spares: bool,
}

/// The entry that each card goes to. Every entry gets a card if that is possible at all.
pub(super) fn assign(wants: &[Want], cards: usize) -> Vec<Option<usize>> {
    /// Finds `entry` a card, moving others along if need be.
    fn place(entry: usize, wants: &[Want], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        let (free, taken): (Vec<usize>, Vec<usize>) =
            wants[entry].cards.iter().partition(|&&card| owners[card].is_none());
        free.into_iter().chain(taken).any(|card| {
            let won = !std::mem::replace(&mut tried[card], true)
                && owners[card].is_none_or(|owner| place(owner, wants, owners, tried));
            if won {
                owners[card] = Some(entry);
            }
            won
        })
    }
    let mut owners = vec![None; cards];
    for entry in 0..wants.len() {
        place(entry, wants, &mut owners, &mut vec![false; cards]);
    }
    for (card, owner) in owners.iter_mut().enumerate() {
        *owner = owner.or_else(|| wants.iter().position(|want| want.takes_spares && want.cards.contains(&card)));
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;

    fn want(cards: &[usize], takes_spares: bool) -> Want {
        Want { cards: cards.to_vec(), takes_spares }
    }

    #[test]
    fn an_earlier_entry_makes_way_for_a_choosier_one() {
        assert_eq!(assign(&[want(&[0, 1, 2], true), want(&[0], false)], 3), [Some(1), Some(0), Some(0)]);
    }

    #[test]
    fn equal_entries_take_cards_in_order() {
        assert_eq!(assign(&[want(&[0, 1], true), want(&[0, 1], true)], 2), [Some(0), Some(1)]);
        assert_eq!(assign(&[want(&[0, 1], false)], 2), [Some(0), None]);
        assert_eq!(assign(&[want(&[0], false), want(&[0], false)], 1), [Some(0)]);
    }

    #[test]
    fn addresses_are_read_as_people_type_them() {
        assert_eq!(Bdf::parse("3B:00.1"), Some(Bdf(0, 0x3b, 0, 1)));
        assert_eq!(Bdf::parse("0001:d8:00.1"), Some(Bdf(1, 0xd8, 0, 1)));
        assert_eq!(Bdf::parse("3b.1"), None);
    }
}
