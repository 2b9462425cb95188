//! The estimated speed of a kernel, as a report gives it.

use std::fmt::{self, Display, Formatter};

use serde_json::{Value, json};

use super::position::Position;

/// A number of cycles or iterations.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// The least and the greatest that it can be.
    Range(u64, u64),
    /// Why it cannot be given.
    Unknown(String),
    /// It does not apply, as an II does not to a loop that is not pipelined.
    None,
}

#[derive(Clone, Debug)]
pub struct Speed {
    pub kernel: String,
    /// The kernel's own function comes first.
    pub functions: Vec<FunctionRow>,
    pub loops: Vec<LoopRow>,
    pub bursts: Vec<BurstRow>,
    pub regions: Vec<Region>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FunctionRow {
    pub position: Position,
    pub name: String,
    pub latency: Figure,
    /// For a pipelined function, the cycles between its calls, and what keeps that from being less.
    pub ii: Figure,
    pub limited_by: Option<String>,
}

/// A loop in a template, or in a function with several callers, has a row for each schedule that it gets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoopRow {
    pub position: Position,
    pub function: String,
    pub label: Option<String>,
    pub schedule: Schedule,
    pub target_ii: Option<u64>,
    pub ii: Figure,
    pub depth: Figure,
    pub trip_count: Figure,
    pub latency: Figure,
    pub limited_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schedule {
    Pipelined,
    Sequential,
    Flattened,
    Unrolled,
    Dataflow,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BurstRow {
    pub position: Position,
    pub argument: String,
    pub bundle: String,
    pub is_write: bool,
    pub bits: u32,
    pub length: Option<u64>,
    /// Why it is no burst.
    pub obstacle: Option<String>,
}

/// A dataflow region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub name: String,
    pub stages: Vec<Stage>,
    pub channels: Vec<Channel>,
    /// The position of the slowest stage, if that can be told.
    pub bottleneck: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub name: String,
    pub position: Position,
    pub latency: Figure,
    /// The greatest II of its loops.
    pub ii: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Channel {
    pub from: usize,
    pub to: usize,
    pub name: String,
    /// It is `None` for an array or a value.
    pub depth: Option<u64>,
}

impl Figure {
    pub fn greatest(&self) -> Option<u64> {
        if let Self::Range(_, greatest) = *self { Some(greatest) } else { None }
    }

    fn exact(&self) -> Option<u64> {
        match *self {
            Self::Range(least, greatest) if least == greatest => Some(least),
            _ => None,
        }
    }

    pub fn cause(&self) -> Option<&str> {
        if let Self::Unknown(cause) = self { Some(cause) } else { None }
    }

    pub fn json(&self) -> Value {
        match *self {
            Self::Range(least, greatest) => json!({ "min": least, "max": greatest }),
            _ => json!({ "min": null, "max": null }),
        }
    }
}

impl Display for Figure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Range(least, greatest) if least == greatest => write!(f, "{least}"),
            Self::Range(least, greatest) => write!(f, "{least} to {greatest}"),
            Self::Unknown(_) => f.write_str("unknown"),
            Self::None => f.write_str("-"),
        }
    }
}

impl Schedule {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pipelined => "pipelined",
            Self::Sequential => "sequential",
            Self::Flattened => "flattened",
            Self::Unrolled => "unrolled",
            Self::Dataflow => "dataflow",
        }
    }
}

impl Speed {
    pub fn latency(&self) -> &Figure {
        self.functions.first().map_or(&Figure::None, |top| &top.latency)
    }
}

impl FunctionRow {
    pub fn json(&self) -> Value {
        json!({
            "name": self.name,
            "file": self.position.file.to_string_lossy(),
            "line": self.position.line,
            "latency": self.latency.json(),
            "ii": self.ii.exact(),
            "limited_by": self.limited_by,
            "unknown_because": self.ii.cause().or(self.latency.cause()),
        })
    }
}

impl LoopRow {
    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| format!("in {}", self.function))
    }

    /// Why one of its figures is unknown.
    pub fn unknown_cause(&self) -> Option<&str> {
        [&self.ii, &self.depth, &self.latency].into_iter().find_map(Figure::cause)
    }

    pub fn json(&self) -> Value {
        json!({
            "function": self.function,
            "label": self.label,
            "file": self.position.file.to_string_lossy(),
            "line": self.position.line,
            "schedule": self.schedule.name(),
            "pipelined": self.schedule == Schedule::Pipelined,
            "target_ii": self.target_ii,
            "ii": self.ii.exact(),
            "depth": self.depth.exact(),
            "trip_count": self.trip_count.exact(),
            "latency": self.latency.json(),
            "limited_by": self.limited_by,
            "unknown_because": self.unknown_cause(),
        })
    }
}

impl BurstRow {
    /// Completes "`name` is read ...".
    pub fn outcome(&self) -> String {
        let length = self.length.map(|length| format!(" of {length} elements")).unwrap_or_default();
        match &self.obstacle {
            None => format!("in a burst{length}, {} bits a beat", self.bits),
            Some(cause) => format!("with no burst, because {cause}"),
        }
    }

    pub fn verb(&self) -> &'static str {
        if self.is_write { "written" } else { "read" }
    }

    pub fn json(&self) -> Value {
        json!({
            "argument": self.argument,
            "bundle": self.bundle,
            "direction": if self.is_write { "write" } else { "read" },
            "file": self.position.file.to_string_lossy(),
            "line": self.position.line,
            "burst": self.obstacle.is_none(),
            "bits": self.bits,
            "length": self.length,
            "limited_by": self.obstacle,
        })
    }
}
