//! The list of rules. `docs/reference/check.md` has the same list, and a test keeps the two alike.

use serde::Serialize;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Synthesis stops.
    Error,
    /// It may synthesise, and then be wrong, hang or be slow.
    Warning,
    /// It is often meant, and worth knowing.
    Note,
}

impl Severity {
    /// The word that a compiler would print.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

macro_rules! rules {
    ($($variant:ident $name:literal $severity:ident $summary:literal,)+) => {
        /// One kind of mistake.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $summary] $variant,)+
        }

        impl Rule {
            /// Every rule, grouped by subject.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name that findings show, and that allows the rule in the source.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// The severity of its findings. One that is less than certain is a step milder.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)+
                }
            }

            /// What it looks for.
            pub fn summary(self) -> &'static str {
                match self {
                    $(Self::$variant => $summary,)+
                }
            }
        }
    };
}

rules! {
    Recursion "recursion" Error "A function that calls itself, directly or through others.",
    DynamicMemory "dynamic-memory" Error "`malloc`, `new`, or a container that allocates.",
    SystemCall "system-call" Error "A call that needs an operating system.",
    UndefinedFunction "undefined-function" Error "A call of a function that no source defines.",
    UndefinedGlobal "undefined-global" Error "An `extern` variable that no source defines.",
    IndirectCall "indirect-call" Error "A call through a function pointer or a `std::function`.",
    VirtualCall "virtual-call" Error "A virtual call on an object that is chosen at run time.",
    Exception "exception" Error "`throw` or `try`.",

    VariableLengthArray "variable-length-array" Error "An array whose size is not a constant.",
    PointerToPointer "pointer-to-pointer" Error "An argument of the top function that holds pointers.",
    StoredPointer "stored-pointer" Warning "A pointer that is kept in memory and followed later.",
    PointerCast "pointer-cast" Warning "A cast between pointers to other than native types.",
    WideAggregate "wide-aggregate" Error "A value that is packed into more bits than Vitis allows.",

    PragmaOutsideFunction "pragma-outside-function" Error "`#pragma HLS` outside any function.",
    UnknownPragma "unknown-pragma" Warning "A pragma that Vitis does not know.",
    UnknownOption "unknown-option" Warning "An option that the pragma does not have.",
    BadValue "bad-value" Warning "A value that the option does not take.",
    MissingOption "missing-option" Warning "A pragma without an option that it needs.",
    UnknownVariable "unknown-variable" Warning "A pragma that names no variable in scope.",
    WrongVariable "wrong-variable" Warning "A pragma on a variable that it does not apply to.",
    MisplacedPragma "misplaced-pragma" Warning "A pragma in a place where it has no effect.",
    ObsoletePragma "obsolete-pragma" Warning "A pragma or option that Vitis has dropped or deprecated.",
    ConflictingPragmas "conflicting-pragmas" Warning "Two pragmas of which only one can be obeyed.",
    UnusedDirective "unused-directive" Warning "A directive for a function or label that does not exist.",

    UnrollWithPipeline "unroll-with-pipeline" Warning "A loop that is both fully unrolled and pipelined.",
    VariableBound "variable-bound" Warning "A loop that must be unrolled, whose trip count is not a constant.",
    HugeUnroll "huge-unroll" Warning "Unrolling or partitioning into more pieces than Vitis can schedule.",
    MissedIi "missed-ii" Warning "A pipeline whose estimated II is more than was asked for.",
    FalseDependence "false-dependence" Warning "A dependence that is declared false and is real.",

    SeveralReaders "several-readers" Error "A stream or array that two dataflow processes read.",
    SeveralWriters "several-writers" Error "A stream, array or argument that two dataflow processes write.",
    ArgumentAsChannel "argument-as-channel" Error "An argument that one process writes and another reads.",
    SharedBundle "shared-bundle" Error "An `m_axi` bundle that two processes read, or two write.",
    DataflowStatement "dataflow-statement" Warning "A statement in a dataflow region that is no declaration or call.",
    DataflowCondition "dataflow-condition" Warning "A dataflow process that runs only under a condition.",
    DataflowResult "dataflow-result" Warning "A dataflow process that returns a value.",
    DataflowLoop "dataflow-loop" Warning "A dataflow loop that does not count from 0 to a constant or an argument.",
    DataflowStatic "dataflow-static" Warning "A static variable in a dataflow region.",
    ArrayFeedback "array-feedback" Warning "An array between processes that is read before it is written.",

    UnconnectedStream "unconnected-stream" Warning "A stream that nothing reads, or nothing writes.",
    UnbalancedStream "unbalanced-stream" Warning "A stream with more writes than reads, or fewer.",
    ShallowStream "shallow-stream" Warning "A stream that is too shallow for the order of its accesses.",
    TimingDependent "timing-dependent" Warning "A non-blocking access, `empty()` or `full()`.",
    StreamedOutOfOrder "streamed-out-of-order" Warning "An array that is made a FIFO and not accessed in order.",

    ControlBundles "control-bundles" Error "A kernel with more than one `s_axilite` bundle.",
    DisaggregatedArgument "disaggregated-argument" Error "A kernel's struct argument that is split into several ports.",
    TwoWayPort "two-way-port" Error "A FIFO or AXI4-Stream port that is both read and written.",
    PortWidth "port-width" Warning "A kernel's `m_axi` port whose elements are not whole bytes.",
    KernelSignature "kernel-signature" Warning "A kernel with a result, or with a port that XRT cannot connect.",
    BundleOptions "bundle-options" Warning "Ports of one `m_axi` bundle with different options.",
    NoBurst "no-burst" Warning "Accesses to an `m_axi` port that cannot form a burst.",

    Uninitialised "uninitialised" Warning "A local variable that is read before it has a value.",
    OutOfBounds "out-of-bounds" Warning "An index that is outside its array.",
    ShiftOverflow "shift-overflow" Warning "A shift by a negative count, or by the type's width or more.",
    DivisionByZero "division-by-zero" Warning "A division by zero.",
    MissingReturn "missing-return" Warning "A function that can end without returning its value.",
    LastingState "lasting-state" Warning "A static variable whose value passes from one host program to the next.",
    SynthesisOnly "synthesis-only" Note "Code that differs between simulation and synthesis.",
    OnChipMemory "on-chip-memory" Warning "Arrays and FIFOs that do not fit in the FPGA's memory.",

    CompileError "compile-error" Error "Code that does not compile with `__SYNTHESIS__` defined.",
    Incomplete "incomplete" Note "Calls that were not followed.",
    UnknownRule "unknown-rule" Warning "A comment that allows a rule which does not exist.",
}

impl Rule {
    /// The rule with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// Whether a kernel that breaks only this rule builds, and gives the same results on a card.
    pub fn is_about_speed(self) -> bool {
        matches!(
            self,
            Self::VariableBound
                | Self::MissedIi
                | Self::HugeUnroll
                | Self::DataflowStatement
                | Self::DataflowCondition
                | Self::DataflowResult
                | Self::DataflowLoop
                | Self::BundleOptions
                | Self::NoBurst
        )
    }
}
