//! Which part of a batch is this process's.

use serde::{Deserialize, Serialize};
use xclhost_base::{Result, bail};

use super::error::BatchError;

/// How a batch is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Division {
    pub shares: usize,
    /// The first index, the step and the size of the job array that began it.
    array: Option<[usize; 3]>,
}

/// More tasks than any cluster gives one job.
pub const MAX_SHARES: usize = 1 << 20;

/// The division, and the shares that this process should do.
///
/// `given` is `--share`, and `begun` is how the batch was divided when it was first run.
pub(super) fn choose(
    given: Option<(usize, usize)>,
    begun: Option<Division>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<(Division, Vec<usize>)> {
    let number = |name: &str| {
        variable(&format!("SLURM_{name}"))?.trim().parse::<usize>().ok().filter(|&number| number <= u32::MAX as usize)
    };
    // A batch script has SLURM_NTASKS too, although it is one process. Only the tasks of `srun` have SLURM_STEP_NUM_TASKS.
    let step = number("PROCID").zip(number("STEP_NUM_TASKS")).filter(|(task, tasks)| task < tasks);
    let (task, tasks) = step.unwrap_or((0, 1));
    let (own, division) = match (given, number("ARRAY_TASK_ID")) {
        (Some((own, shares)), _) => (own, Division { shares, array: None }),
        (None, Some(index)) => {
            let [first, last, stride, size] =
                ["MIN", "MAX", "STEP", "COUNT"].map(|part| number(&format!("ARRAY_TASK_{part}")).unwrap_or(1));
            // An array that is run again may have only the indices that failed, so the first run's indices decide.
            let earlier = begun.and_then(|begun| begun.array);
            let array @ [first, stride, size] = earlier.unwrap_or([first, stride.max(1), size]);
            let place =
                index.checked_sub(first).filter(|offset| offset.is_multiple_of(stride)).map(|offset| offset / stride);
            let is_evenly_spaced = || earlier.is_some() || last == first + (size - 1) * stride;
            match place.filter(|&place| place < size && is_evenly_spaced()) {
                Some(place) => (place * tasks + task, Division { shares: size * tasks, array: Some(array) }),
                None => bail!(BatchError::UnevenArray { index }),
            }
        }
        (None, None) => (task, Division { shares: tasks, array: None }),
    };
    match begun {
        _ if division.shares > MAX_SHARES => {
            bail!(BatchError::TooManyShares { shares: division.shares, limit: MAX_SHARES })
        }
        None => Ok((division, vec![own])),
        Some(begun) if begun.shares == division.shares => Ok((begun, vec![own])),
        // One process alone finishes whatever is left.
        Some(begun) if division.shares == 1 => Ok((begun, (0..begun.shares.min(MAX_SHARES)).collect())),
        Some(begun) => bail!(BatchError::SharesChanged { begun: begun.shares, now: division.shares }),
    }
}

/// A name that all the tasks of one Slurm job array or step have in common. It is empty outside Slurm.
pub(super) fn slurm_job(variable: impl Fn(&str) -> Option<String>) -> String {
    let step = || Some(format!("{}.{}", variable("SLURM_JOB_ID")?, variable("SLURM_STEP_ID")?));
    variable("SLURM_ARRAY_JOB_ID").or_else(step).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn under(variables: &str, begun: Option<Division>) -> Result<(Division, Vec<usize>)> {
        let value = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name.strip_prefix("SLURM_")?)?.strip_prefix('=')?.to_owned()))
        };
        choose(None, begun, value)
    }

    #[test]
    fn steps_and_arrays_give_their_shares() {
        let array = |index, first, last, size| {
            format!(
                "ARRAY_TASK_ID={index} ARRAY_TASK_MIN={first} ARRAY_TASK_MAX={last} ARRAY_TASK_STEP=2 ARRAY_TASK_COUNT={size}"
            )
        };
        let shares =
            |variables: &str, begun| under(variables, begun).map(|(division, own)| (division.shares, own)).ok();
        assert_eq!(shares("PROCID=0 NTASKS=4", None), Some((1, vec![0])));
        assert_eq!(shares("PROCID=2 STEP_NUM_TASKS=4", None), Some((4, vec![2])));
        assert_eq!(shares(&format!("{} PROCID=1 STEP_NUM_TASKS=2", array(5, 1, 5, 3)), None), Some((6, vec![5])));
        assert_eq!(shares(&array(1, 1, 9, 3), None), None);

        let begun = Some(under(&array(1, 1, 5, 3), None).unwrap().0);
        assert_eq!(shares(&array(3, 3, 3, 1), begun), Some((3, vec![1])));
        assert_eq!(shares("", begun), Some((3, vec![0, 1, 2])));
        assert_eq!([shares("PROCID=0 STEP_NUM_TASKS=2", begun), shares(&array(7, 7, 7, 1), begun)], [None, None]);
    }
}
