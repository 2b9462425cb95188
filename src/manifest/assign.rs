//! Shares the cards out among the entries.

/// What one entry could take.
#[derive(Debug)]
pub(super) struct Want {
    pub cards: Vec<usize>,
    /// Those of them that hold its image already.
    pub holding: Vec<usize>,
    /// Whether it also takes the cards that are left over.
    pub takes_spares: bool,
}

impl Want {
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
    let as_spare: Vec<i32> =
        (0..cards).map(|card| spare_taker(card).map_or(0, |entry| wants[entry].loads(card))).collect();
    let cost = |entry: usize, card: usize| wants[entry].loads(card) - as_spare[card];

    let mut owners: Vec<Option<usize>> = vec![None; cards];
    for entry in 0..wants.len() {
        // For each card, the cheapest chain of moves that ends there: its cost, its length, and the
        // card whose owner would move here. The chain starts with the new entry.
        let mut chains: Vec<Option<(i32, usize, Option<usize>)>> = vec![None; cards];
        wants[entry].cards.iter().for_each(|&card| chains[card] = Some((cost(entry, card), 0, None)));
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for from in 0..cards {
                let Some(((so_far, moves, _), owner)) = chains[from].zip(owners[from]) else { continue };
                for &to in &wants[owner].cards {
                    let total = so_far - cost(owner, from) + cost(owner, to);
                    if chains[to].is_none_or(|(best, ..)| total < best) {
                        (chains[to], improved) = (Some((total, moves + 1, Some(from))), true);
                    }
                }
            }
        }
        let free = (0..cards).filter(|&card| owners[card].is_none() && chains[card].is_some());
        let mut next = free.min_by_key(|&card| chains[card].map(|(total, moves, _)| (total, moves)));
        while let Some(card) = next {
            next = chains[card].and_then(|(.., from)| from);
            owners[card] = next.map_or(Some(entry), |from| owners[from]);
        }
    }
    (0..cards).map(|card| owners[card].or_else(|| spare_taker(card))).collect()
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
