//! Turns a kernel's estimate into the rows of a report, and warns of each II that is missed.

use std::collections::BTreeSet;

use super::figures::{BurstRow, Channel, Figure, FunctionRow, LoopRow, Region, Schedule, Speed, Stage};
use super::findings::Findings;
use super::rule::Rule;
use super::sources::Sources;
use crate::estimate::{Cycles, Estimate, Explanation, LoopFigures, LoopForm, LoopSchedule, Part, PartKind, Unknown};
use crate::front::Program;

struct Summary<'a> {
    program: &'a Program,
    sources: &'a Sources<'a>,
}

pub fn summarise(program: &Program, sources: &Sources, estimate: &Estimate, findings: &mut Findings) -> Speed {
    let summary = Summary { program, sources };
    let (mut functions, mut loops, mut regions) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    let mut top = None;
    for part in estimate.top.all() {
        match &part.kind {
            PartKind::Loop(figures) => {
                summary.warn(part, figures, findings);
                if figures.form != LoopForm::Function {
                    loops.insert(summary.loop_row(part, figures));
                }
            }
            PartKind::Call { .. } if top.is_none() => top = Some(summary.function_row(part)),
            PartKind::Call { .. } => drop(functions.insert(summary.function_row(part))),
            PartKind::Statements => {}
        }
        if let Some(region) = part.is_dataflow.then(|| summary.region(part))
            && !regions.contains(&region)
        {
            regions.push(region);
        }
    }
    for (location, label, function, copies) in estimate.unrolled.iter().collect::<BTreeSet<_>>() {
        loops.insert(LoopRow {
            position: sources.position(*location),
            function: program[*function].name.clone(),
            label: label.clone(),
            schedule: Schedule::Unrolled,
            target_ii: None,
            ii: Figure::None,
            depth: Figure::None,
            trip_count: Figure::Range(*copies, *copies),
            latency: Figure::None,
            limited_by: None,
        });
    }
    let bursts = estimate.transfers.iter().collect::<BTreeSet<_>>().into_iter().map(|transfer| BurstRow {
        position: sources.position(transfer.location),
        argument: transfer.name.clone(),
        bundle: transfer.bundle.clone(),
        is_write: transfer.is_write,
        bits: transfer.bits,
        length: transfer.length,
        obstacle: transfer.obstacle.as_ref().map(|obstacle| obstacle.reason(&transfer.bundle)),
    });
    Speed {
        kernel: program[estimate.top.function].name.clone(),
        functions: top.into_iter().chain(functions).collect(),
        loops: loops.into_iter().collect(),
        bursts: bursts.collect(),
        regions,
    }
}

/// A pipeline's II, the one that was asked for, and why they differ.
fn missed(figures: &LoopFigures) -> Option<(u64, u64, Explanation)> {
    let LoopSchedule::Pipelined { target_ii, ii: Ok(ii), limitation: Some(limitation), .. } = &figures.schedule else {
        return None;
    };
    Some((*ii, *target_ii, limitation.explain(*ii)))
}

impl Summary<'_> {
    fn unknown(&self, unknown: &Unknown) -> Figure {
        let position = self.sources.position(unknown.location);
        Figure::Unknown(format!("{} ({}:{})", unknown.cause, position.file.display(), position.line))
    }

    fn figure(&self, cycles: &Cycles) -> Figure {
        match cycles {
            &Ok((least, greatest)) => Figure::Range(least, greatest),
            Err(unknown) => self.unknown(unknown),
        }
    }

    fn ii(&self, figures: &LoopFigures) -> Figure {
        match &figures.schedule {
            LoopSchedule::Pipelined { ii, .. } => self.figure(&ii.clone().map(|ii| (ii, ii))),
            _ => Figure::None,
        }
    }

    fn warn(&self, part: &Part, figures: &LoopFigures, findings: &mut Findings) {
        let (Some((ii, target, explanation)), LoopSchedule::Pipelined { pragma, .. }) =
            (missed(figures), &figures.schedule)
        else {
            return;
        };
        let subject = match (figures.form, &figures.label) {
            (LoopForm::Function, _) => format!("`{}`", self.program[part.function].name),
            (LoopForm::Copy(_), _) => "this copy".to_owned(),
            (_, Some(label)) => format!("the loop `{label}`"),
            (_, None) => "this loop".to_owned(),
        };
        let message = format!("{subject} has an estimated II {ii}, not {target}: {}", explanation.reason);
        // With no pragma, nobody has asked for an II.
        let finding =
            findings.add(Rule::MissedIi, part.location, message, explanation.remedy).milder_if(pragma.is_none());
        for (location, what) in explanation.places {
            finding.see(location, what);
        }
    }

    fn function_row(&self, part: &Part) -> FunctionRow {
        let pipeline =
            part.children.first().and_then(Part::loop_figures).filter(|figures| figures.form == LoopForm::Function);
        let function = &self.program[part.function];
        FunctionRow {
            position: self.sources.position(function.location),
            name: function.name.clone(),
            latency: self.figure(&part.latency),
            ii: pipeline.map_or(Figure::None, |figures| self.ii(figures)),
            limited_by: pipeline.and_then(missed).map(|missed| missed.2.reason),
        }
    }

    fn loop_row(&self, part: &Part, figures: &LoopFigures) -> LoopRow {
        let mut limited_by = missed(figures).map(|missed| missed.2.reason);
        let (schedule, target_ii) = match figures.schedule {
            LoopSchedule::Pipelined { target_ii, .. } => (Schedule::Pipelined, Some(target_ii)),
            LoopSchedule::Flattened => (Schedule::Flattened, None),
            LoopSchedule::Sequential { .. } if part.is_dataflow => (Schedule::Dataflow, None),
            LoopSchedule::Sequential { variable_inner } => {
                limited_by = variable_inner.map(|inner| {
                    format!("the loop at line {} has no constant bound, so it cannot be unrolled", inner.line)
                });
                (Schedule::Sequential, None)
            }
        };
        let is_flattened = schedule == Schedule::Flattened;
        LoopRow {
            position: self.sources.position(part.location),
            function: self.program[part.function].name.clone(),
            label: figures.label.clone(),
            schedule,
            target_ii,
            ii: self.ii(figures),
            depth: if is_flattened { Figure::None } else { self.figure(&figures.depth) },
            trip_count: figures
                .trip_count
                .map_or(Figure::Unknown(String::new()), |count| Figure::Range(count.0, count.1)),
            latency: if is_flattened { Figure::None } else { self.figure(&part.latency) },
            limited_by,
        }
    }

    fn region(&self, part: &Part) -> Region {
        let stage = |stage: &Part| Stage {
            name: stage.name(self.program),
            position: self.sources.position(stage.location),
            latency: self.figure(&stage.latency),
            ii: stage.all().into_iter().filter_map(|inner| self.ii(inner.loop_figures()?).greatest()).max(),
        };
        let stages: Vec<Stage> = part.children.iter().map(stage).collect();
        let channels = part.children.iter().enumerate().flat_map(|(own, stage)| {
            stage.channels.iter().map(move |channel| {
                let (from, to) = if channel.is_feedback { (own, channel.from) } else { (channel.from, own) };
                Channel { from, to, name: channel.name.clone(), depth: channel.depth }
            })
        });
        // Where trip counts are not known, an II that is greater than all the others still shows the slowest stage.
        let latencies: Option<Vec<u64>> = stages.iter().map(|stage| stage.latency.greatest()).collect();
        let measures = latencies.unwrap_or_else(|| stages.iter().map(|stage| stage.ii.unwrap_or(0)).collect());
        let slowest = (0..measures.len()).max_by_key(|&stage| measures[stage]);
        let bottleneck = slowest.filter(|&stage| {
            measures[stage] > 1 && measures.iter().filter(|&&other| other == measures[stage]).count() == 1
        });
        Region { name: part.name(self.program), channels: channels.collect(), stages, bottleneck }
    }
}
