//! The [`Plan`] type, and applying one.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use xclhost_base::Result;

use crate::device::{Change, Step};
use crate::runtime::Devices;

/// A change to the cards that can be looked at before it is made. Its files have been read and checked, and no card
/// has been touched.
///
/// A plan comes from [`Manifest::plan`](crate::Manifest::plan), [`Plan::best_card`], [`Plan::free_cards`] or
/// [`Plan::rollback`].
///
/// ```
/// # let _ = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// use xclhost::{Manifest, PlanMode};
///
/// let plan = Manifest::open("devices.yaml")?.plan(PlanMode::Apply)?;
/// for step in plan.steps()?.iter().filter(|step| !step.keeps()) {
///     println!("{} will get {}", step.card(), step.xclbin().name());
/// }
/// let devices = plan.apply()?.devices;
/// assert_eq!(devices.kernel("krnl_VectorMult")?.name(), "krnl_VectorMult");
/// # Ok::<(), xclhost::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    planner: Arc<dyn Planner>,
    /// What asked for the change, for the history.
    source: String,
    wait: Option<Duration>,
}

/// What a [`Plan`] did. The cards stay locked for as long as `devices` lives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The cards, and a manifest's fallbacks.
    pub devices: Devices,
    /// What happened to each card.
    pub steps: Vec<Step>,
}

/// Decides which card gets which image. The methods do what those of [`Plan`] say.
pub(crate) trait Planner: Send + Sync {
    fn steps(&self) -> Result<Vec<Step>>;

    fn hashes(&self, kernel: &str) -> Vec<String>;

    fn require_cards(&self) -> Result<()> {
        Ok(())
    }

    /// Is called once the cards have been programmed.
    fn finish(&self, _applied: &mut Applied) {}
}

impl Plan {
    pub(crate) fn new(planner: impl Planner + 'static, source: String, wait: Option<Duration>) -> Self {
        Self { planner: Arc::new(planner), source, wait }
    }

    /// Sets how long to wait for a card that is in use, as [`Manifest::wait`](crate::Manifest::wait) does.
    #[must_use]
    pub fn wait(self, limit: Duration) -> Self {
        Self { wait: Some(limit), ..self }
    }

    /// What would happen to each card that the plan covers, as the cards are now.
    pub fn steps(&self) -> Result<Vec<Step>> {
        self.planner.steps()
    }

    /// An error, which says why, if the plan would use no card and leave everything to a manifest's fallbacks.
    pub fn require_cards(&self) -> Result<()> {
        self.planner.require_cards()
    }

    /// A hash of each image and fallback in the plan that has this kernel, whichever devices get them. If these are
    /// the same as in an earlier run, so is the kernel's code.
    pub fn hashes(&self, kernel: &str) -> Vec<String> {
        self.planner.hashes(kernel)
    }

    /// Programs the cards, one at a time. If one fails, the others go back to what they held.
    ///
    /// The steps are worked out again, since another process may have changed a card. Progress goes to the log.
    pub fn apply(&self) -> Result<Applied> {
        self.apply_with_progress(Change::new(&self.source).progress)
    }

    /// As [`Self::apply`], but each wait and each load is announced to `progress`, in words for people.
    pub fn apply_with_progress(&self, progress: impl Fn(&str)) -> Result<Applied> {
        let changed = Change { source: &self.source, wait: self.wait, progress: &progress }.make(|| self.steps())?;
        let mut devices = Devices::new();
        devices.add_cards(&changed);
        let mut applied = Applied { devices, steps: changed.steps };
        self.planner.finish(&mut applied);
        Ok(applied)
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("source", &self.source).field("wait", &self.wait).finish_non_exhaustive()
    }
}
