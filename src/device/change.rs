//! Changes what several cards hold: all of them, or none.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use xclhost_base::{About, Error, ErrorKind, Result, bail, lock};
use xclhost_xclbin::loadable::Loadable;

use super::lock::{CardLock, Exclusive};
use super::store::{Ending, Store};
use super::{Image, Step};

/// How long this program's own work and guards get to finish, unless the caller says.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often a busy card is tried again.
const RETRY: Duration = Duration::from_millis(100);

/// The image that a card holds for this process. Every `Devices` with the card shares it, and so
/// sees a swap, and waits while one is going on.
#[derive(Default)]
pub(crate) struct CurrentImage(Mutex<Option<Arc<Image>>>);

impl CurrentImage {
    pub fn image(&self) -> Option<Arc<Image>> {
        lock(&self.0).clone()
    }
}

/// How to make a change.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// What asked for it, for the history.
    pub source: &'a str,
    /// How long to wait for other processes, and for this one's own work.
    pub wait: Option<Duration>,
    /// Hears what is being done.
    pub progress: &'a dyn Fn(&str),
}

/// The steps that were carried out. The cards stay open and locked while their seats live.
pub struct Changed {
    /// One for each card.
    pub steps: Vec<Step>,
    pub(crate) current_images: Vec<Arc<CurrentImage>>,
}

impl<'a> Change<'a> {
    /// With no waiting for others, and progress in the log.
    pub fn new(source: &'a str) -> Self {
        Self { source, wait: None, progress: &|message| log::info!("{message}") }
    }

    /// Carries out what `plan` gives. While a card is busy, it plans again, as the cards may change.
    pub(crate) fn make(&self, plan: impl Fn() -> Result<Vec<Step>>) -> Result<Changed> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (started, mut said) = (Instant::now(), false);
        let may_wait = || self.wait.is_some_and(|wait| started.elapsed() < wait);
        loop {
            let turn = lock(&ONE_AT_A_TIME);
            let steps = plan()?;
            // Locks are taken all or none, so two programs that want the same cards cannot deadlock.
            match steps.iter().map(Claim::new).collect::<Result<Vec<_>>>() {
                // Another process got in between the plan and the locks.
                Ok(_) if steps.iter().any(|step| step.card.holds() != step.holds) => {}
                Ok(claims) => {
                    self.carry_out(&claims)?;
                    let seats = claims.iter().map(|claim| claim.seat.clone()).collect();
                    drop(claims);
                    return Ok(Changed { steps, current_images: seats });
                }
                Err(busy) if busy.kind() == ErrorKind::Busy && may_wait() => {
                    if !std::mem::replace(&mut said, true) {
                        let message = busy.to_string();
                        let without_remedy = message.split(';').next().unwrap_or_default();
                        (self.progress)(&format!("waiting for {without_remedy}"));
                    }
                    drop(turn);
                    // The pause differs between processes, so two that collided do not do so again.
                    std::thread::sleep(RETRY + Duration::from_millis(u64::from(std::process::id() % 37)));
                }
                Err(refusal) => return Err(refusal),
            }
        }
    }

    fn carry_out(&self, claims: &[Claim<'_>]) -> Result<()> {
        let (kept, changing): (Vec<&Claim<'_>>, Vec<_>) = claims.iter().partition(|claim| claim.step.keeps);
        for claim in kept {
            let image = claim.step.card.image().map_or_else(|| claim.load(&claim.step.image), Ok)?;
            *lock(&claim.seat.0) = Some(image);
        }
        let mut swaps: Vec<Swap<'_>> = changing.into_iter().map(Swap::new).collect();
        let steps: Vec<&Step> = claims.iter().map(|claim| claim.step).collect();
        let store = steps.first().and_then(|step| Store::of(&step.card));
        if let Some(store) = &store {
            store.keep(&steps);
        }

        swaps.iter().filter_map(|swap| swap.old.as_ref()).for_each(|old| old.close());
        for swap in &swaps {
            let drained = swap.old.as_ref().map_or(Ok(()), |old| old.drain(self.wait.unwrap_or(PATIENCE)));
            drained.map_err(|e| e.about(swap.claim.step.card.label()))?;
        }
        let record = store.as_ref().filter(|_| !swaps.is_empty()).and_then(|store| store.begin(self.source, &steps));
        let (result, ending) = match self.swap_all(&mut swaps) {
            Ok(()) => (Ok(()), Ending::Applied),
            Err((failed, cause)) => {
                let (cause, ending) = self.go_back(&mut swaps[..=failed], cause);
                (Err(cause), ending)
            }
        };
        if let Some((store, record)) = store.zip(record) {
            store.end(record, ending);
        }
        result
    }

    /// The error has the position of the card that failed.
    fn swap_all(&self, swaps: &mut [Swap<'_>]) -> Result<(), (usize, Error)> {
        let count = swaps.len();
        for (position, swap) in swaps.iter_mut().enumerate() {
            let step = swap.claim.step;
            (self.progress)(&format!(
                "loading {} on {} ({} of {count})",
                step.xclbin().name(),
                step.card,
                position + 1
            ));
            if let Some(old) = &swap.old {
                old.unload();
            }
            *swap.seat = None;
            *swap.seat = Some(swap.claim.load(&step.image).map_err(|cause| (position, cause))?);
        }
        Ok(())
    }

    fn go_back(&self, swaps: &mut [Swap<'_>], cause: Error) -> (Error, Ending) {
        let mut stranded = String::new();
        for swap in swaps.iter_mut().rev() {
            let step = swap.claim.step;
            if let Err(why) = swap.restore(self.progress) {
                let name = |uuid: Option<&str>| match uuid {
                    Some(uuid) if uuid == step.xclbin().uuid() => step.xclbin().name().to_owned(),
                    other => other.unwrap_or("nothing").to_owned(),
                };
                let (before, now) = (name(step.holds.as_deref()), name(step.card.holds().as_deref()));
                stranded.insert_str(
                    0,
                    &format!("\n{} is not as it was: it held {before} and holds {now}, as {why}", step.card.label()),
                );
            }
        }
        let (rest, ending) = match stranded.is_empty() {
            true => ("\nEvery card is as it was.".to_owned(), Ending::RolledBack),
            false => (stranded, Ending::Failed),
        };
        (Error::new(cause.kind(), format_args!("{cause}{rest}")), ending)
    }
}

/// A card's locks.
struct Claim<'a> {
    step: &'a Step,
    seat: Arc<CurrentImage>,
    lock: Option<Arc<CardLock>>,
    _exclusive: Option<Exclusive>,
}

impl<'a> Claim<'a> {
    fn new(step: &'a Step) -> Result<Self> {
        step.check_free()?;
        let about = |cause: Error| cause.about(step.card.label());
        let lock = step.card.lock().map_err(about)?;
        let exclusive = lock.as_ref().filter(|_| !step.keeps).map(CardLock::exclusive).transpose().map_err(about)?;
        Ok(Self { step, seat: step.card.seat(), lock, _exclusive: exclusive })
    }

    fn load(&self, loadable: &Arc<Loadable>) -> Result<Arc<Image>> {
        let image = Image::new(&self.step.card, loadable, self.lock.clone());
        self.revive(&image).map(|()| image)
    }

    fn revive(&self, image: &Arc<Image>) -> Result<()> {
        let card = &self.step.card;
        image.load().map_err(|e| e.about(format_args!("cannot load {} on {}", image.xclbin().name(), card.label())))?;
        card.set_image(image);
        Ok(())
    }
}

/// A card that changes, and the way back.
struct Swap<'a> {
    claim: &'a Claim<'a>,
    seat: MutexGuard<'a, Option<Arc<Image>>>,
    /// The image that this process has open on it.
    old: Option<Arc<Image>>,
}

impl<'a> Swap<'a> {
    fn new(claim: &'a Claim<'a>) -> Self {
        Self { claim, seat: lock(&claim.seat.0), old: claim.step.card.image() }
    }

    /// The error completes the sentence "it is not as it was, as ...".
    fn restore(&mut self, progress: &dyn Fn(&str)) -> Result<()> {
        let Step { card, holds, .. } = self.claim.step;
        if let Some(new) = self.seat.take() {
            new.unload();
        }
        let put_back = |name: &str| progress(&format!("putting {name} back on {card}"));
        if let Some(old) = &self.old {
            put_back(old.xclbin().name());
            self.claim.revive(old)?;
            *self.seat = Some(old.clone());
            return Ok(());
        }
        match holds {
            _ if card.holds() == *holds => Ok(()),
            None => bail!(Device, "only `xbutil reset` empties a card"),
            Some(uuid) => {
                let Some(store) = Store::of(card).filter(|store| store.has(uuid)) else {
                    bail!(Device, "the store has no copy of that image");
                };
                put_back(uuid);
                self.claim.load(&Arc::new(store.image(uuid)?)).map(drop)
            }
        }
    }
}

/// An old image that was closed but never unloaded goes on serving.
impl Drop for Swap<'_> {
    fn drop(&mut self) {
        if let Some(old) = self.old.as_ref().filter(|old| old.is_loaded()) {
            old.open();
        }
    }
}
