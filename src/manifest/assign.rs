//! Shares the cards out among the entries. Both are known here only by their positions.
//!
//! This is a minimum-cost bipartite matching. Entries are added one at a time, each along the cheapest augmenting
//! path, which Bellman-Ford finds.

/// What one entry could take.
#[derive(Debug)]
pub(super) struct Want {
    /// The cards that it selects and that its image fits.
    pub cards: Vec<usize>,
    /// Those of them that hold its image already.
    pub holding: Vec<usize>,
    /// Whether it also takes the cards that are left over.
    pub takes_spares: bool,
}

impl Want {
    /// How many loads it takes to give it this card: 0 or 1.
    fn loads(&self, card: usize) -> i32 {
        (!self.holding.contains(&card)).into()
    }
}

/// The entry that each card goes to. Every entry gets a card if that is possible at all, and among
/// such assignments this one reprograms the fewest cards.
pub(super) fn assign(wants: &[Want], cards: usize) -> Vec<Option<usize>> {
    let spare_taker = |card: usize| {
        let takers = (0..wants.len()).filter(|&entry| wants[entry].takes_spares && wants[entry].cards.contains(&card));
        takers.min_by_key(|&entry| wants[entry].loads(card))
    };
    // The cost of giving a card to an entry is relative to leaving that card as a spare.
    let as_spare: Vec<i32> =
        (0..cards).map(|card| spare_taker(card).map_or(0, |entry| wants[entry].loads(card))).collect();
    let cost = |entry: usize, card: usize| wants[entry].loads(card) - as_spare[card];

    let mut owners: Vec<Option<usize>> = vec![None; cards];
    for entry in 0..wants.len() {
        let mut chains: Vec<Option<Chain>> = vec![None; cards];
        for &card in &wants[entry].cards {
            chains[card] = Some(Chain { cost: cost(entry, card), moves: 0, from: None });
        }
        let mut improved = true;
        while improved {
            improved = false;
            for from in 0..cards {
                let (Some(chain), Some(owner)) = (chains[from], owners[from]) else { continue };
                for &to in &wants[owner].cards {
                    let total = chain.cost - cost(owner, from) + cost(owner, to);
                    if chains[to].is_none_or(|best| total < best.cost) {
                        chains[to] = Some(Chain { cost: total, moves: chain.moves + 1, from: Some(from) });
                        improved = true;
                    }
                }
            }
        }
        // Make the moves of the best chain that ends at a free card, from the last to the first.
        let free = (0..cards).filter(|&card| owners[card].is_none() && chains[card].is_some());
        let mut next = free.min_by_key(|&card| chains[card].map(|chain| (chain.cost, chain.moves)));
        while let Some(card) = next {
            next = chains[card].and_then(|chain| chain.from);
            owners[card] = match next {
                Some(from) => owners[from],
                None => Some(entry),
            };
        }
    }
    (0..cards).map(|card| owners[card].or_else(|| spare_taker(card))).collect()
}

/// The cheapest known way to make room for a new entry that ends at some card. The new entry takes a card, whose
/// owner moves to another card, and so on.
#[derive(Clone, Copy)]
struct Chain {
    cost: i32,
    moves: usize,
    /// The card whose owner would move to this one, or `None` if the new entry would take it.
    from: Option<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn want(cards: &[usize], holding: &[usize], takes_spares: bool) -> Want {
        Want { cards: cards.to_vec(), holding: holding.to_vec(), takes_spares }
    }

    #[test]
    fn entries_take_cards_in_order_unless_there_is_a_reason() {
        assert_eq!(assign(&[want(&[0, 1], &[], true), want(&[0, 1], &[], true)], 2), [Some(0), Some(1)]);
        assert_eq!(assign(&[want(&[0, 1], &[1], true), want(&[0, 1], &[], true)], 2), [Some(1), Some(0)]);
        assert_eq!(assign(&[want(&[0, 1, 2], &[], true), want(&[0], &[], false)], 3), [Some(1), Some(0), Some(0)]);
        assert_eq!(assign(&[want(&[0, 1], &[], false)], 2), [Some(0), None]);
    }

    /// The loads of an assignment, if it is allowed and gives every entry a card.
    fn loads(wants: &[Want], owners: &[Option<usize>]) -> Option<i32> {
        let is_served =
            |(entry, want): (usize, &Want)| match owners.iter().filter(|&&owner| owner == Some(entry)).count() {
                0 => false,
                count => count == 1 || want.takes_spares,
            };
        let load = |(card, owner): (usize, &Option<usize>)| match owner {
            Some(entry) => wants[*entry].cards.contains(&card).then(|| wants[*entry].loads(card)),
            None => wants.iter().all(|want| !want.takes_spares || !want.cards.contains(&card)).then_some(0),
        };
        wants.iter().enumerate().all(is_served).then(|| owners.iter().enumerate().map(load).sum())?
    }

    #[test]
    fn no_assignment_is_better() {
        let mut solvable = 0;
        for seed in 0..1500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (entries, cards) = (rng.usize(1..=4), rng.usize(1..=5));
            let mut random = || {
                let some: Vec<usize> = (0..cards).filter(|_| rng.u8(..3) > 0).collect();
                want(&some, &some.iter().copied().filter(|_| rng.u8(..3) == 0).collect::<Vec<_>>(), rng.bool())
            };
            let wants: Vec<Want> = (0..entries).map(|_| random()).collect();
            let nth = |number: usize| {
                (0..cards as u32)
                    .map(|card| (number / (entries + 1).pow(card) % (entries + 1)).checked_sub(1))
                    .collect::<Vec<_>>()
            };
            let best = (0..(entries + 1).pow(cards as u32)).filter_map(|number| loads(&wants, &nth(number))).min();
            assert_eq!(loads(&wants, &assign(&wants, cards)), best, "seed {seed}: {wants:?}");
            solvable += usize::from(best.is_some());
        }
        assert!(solvable > 500);
    }
}
