//! Unrolling and pipelining.

use crate::check::design::Design;
use crate::check::findings::Findings;
use crate::check::rule::Rule;
use crate::check::trace::{Event, Linear, LoopRun, Source, is_full_unroll, is_on, word_of};
use crate::front::{Callee, Expression, ExpressionKind, Node, Pragma};

/// Beyond this many copies of a loop's body or registers for an array, synthesis takes hours or gives up.
const MAX_PIECES: u64 = 4096;

pub fn check(design: &Design, findings: &mut Findings) {
    each_loop(&design.trace.events, None, &mut |run, pipeline| check_loop(design, run, pipeline, findings));
    for object in design.objects() {
        let dimensions = design.dimensions(object);
        for pragma in design.trace[object].pragmas.iter().filter(|pragma| is_on(pragma, "array_partition")) {
            let pieces = match pragma.integer("dim").unwrap_or(1) {
                0 => design.elements(object),
                dimension => dimensions.get((dimension as usize).wrapping_sub(1)).copied().unwrap_or(0),
            };
            if pieces > MAX_PIECES && word_of(pragma, "type").is_none_or(|kind| kind == "complete") {
                let message = format!(
                    "`{}` is partitioned into {pieces} pieces, which can take Vitis hours",
                    design.name(object)
                );
                findings.add(Rule::HugeUnroll, pragma.location, message, "use `cyclic` or `block` with a `factor`");
            }
        }
    }
}

/// Calls `visit` for each loop, with the `pipeline` of a loop or function around it.
fn each_loop<'a, 'p>(
    events: &'a [Event<'p>],
    around: Option<&'p Pragma>,
    visit: &mut impl FnMut(&'a LoopRun<'p>, Option<&'p Pragma>),
) {
    for event in events {
        let own = match event {
            Event::Loop(run) => {
                visit(run, around);
                pipeline_of(&run.pragmas)
            }
            Event::Call(run) => pipeline_of(&run.pragmas),
            _ => None,
        };
        event.parts().into_iter().for_each(|part| each_loop(part, around.or(own), visit));
    }
}

fn pipeline_of<'p>(pragmas: &[&'p Pragma]) -> Option<&'p Pragma> {
    pragmas.iter().copied().find(|pragma| is_on(pragma, "pipeline"))
}

fn unroll_of<'p>(run: &LoopRun<'p>) -> Option<&'p Pragma> {
    run.pragmas.iter().copied().find(|pragma| is_full_unroll(pragma))
}

fn check_loop(design: &Design, run: &LoopRun, pipeline_around: Option<&Pragma>, findings: &mut Findings) {
    let at = run.statement.location;
    let name = run.statement.label.as_ref().map_or("this loop".to_owned(), |label| format!("the loop `{label}`"));
    let constant = run.count.as_ref().and_then(Linear::value);
    if let (Some(unroll), Some(pipeline)) = (unroll_of(run), pipeline_of(&run.pragmas)) {
        let message = format!(
            "{name} has both `unroll` and `pipeline`, but a full unroll leaves no loop to pipeline; Vitis 2020.2 accepts that, and later releases may stop"
        );
        findings
            .add(
                Rule::UnrollWithPipeline,
                unroll.location,
                message,
                "give `unroll` a `factor`, or remove one of the two",
            )
            .see(pipeline.location, "`pipeline` is here");
    }
    let Some(cause) = unroll_of(run).or(pipeline_around) else { return };
    let reason =
        if cause.is("unroll") { "`unroll` asks for it here" } else { "this `pipeline` unrolls every loop within it" };
    if let Some(copies) = constant.filter(|&count| count > MAX_PIECES.into()) {
        let message = format!("{name} is unrolled into {copies} copies, which can take Vitis hours");
        findings
            .add(Rule::HugeUnroll, at, message, "pipeline this loop instead, or unroll it by a `factor`")
            .see(cause.location, reason);
    }
    let source = run.count.as_ref().and_then(|count| design.trace.symbols.source(count));
    if source == Some(Source::Input) && !has_assertion(design, run) {
        let outcome = if cause.is("unroll") { "" } else { ", nor pipeline what is around it" };
        let message = format!("{name} has a variable bound, so Vitis cannot unroll it{outcome}");
        findings
            .add(Rule::VariableBound, at, message, "loop to a constant, and test the variable bound inside the loop")
            .see(cause.location, reason);
    }
}

/// Whether the loop's function has an `assert`, from which Vitis may take a greatest trip count.
fn has_assertion(design: &Design, run: &LoopRun) -> bool {
    design.program.nodes(run.function).any(|node| {
        let Node::Expression(Expression { kind: ExpressionKind::Call(call), .. }) = node else { return false };
        matches!(call.callee, Callee::Direct(callee) if ["__assert_fail", "__builtin_assume"].contains(&&*design.program[callee].name))
    })
}
