//! Questions about the program that its text alone answers.

use std::collections::HashSet;

use crate::front::{
    BinaryOperator, Call, Callee, Class, Expression, ExpressionKind, Function, FunctionId, FunctionKind, Node, Origin,
    Pragma, Program, Statement, StatementKind, TypeId, TypeKind, UnaryOperator, VariableId,
};
use crate::pragma;

/// An operator, whether it is built in or a library's, as those of `ap_int` are.
pub enum Operation<'p> {
    Binary(BinaryOperator, &'p Expression, &'p Expression),
    /// `target = value`, or `target += value` and the like.
    Assign(Option<BinaryOperator>, &'p Expression, &'p Expression),
    /// `++` or `--`, with 1 or -1, and whether its result is the old value.
    Increment(&'p Expression, i128, bool),
    /// A conversion to a number.
    Convert(&'p Expression),
}

const OPERATORS: [(&str, BinaryOperator); 16] = [
    ("+", BinaryOperator::Add),
    ("-", BinaryOperator::Subtract),
    ("*", BinaryOperator::Multiply),
    ("/", BinaryOperator::Divide),
    ("%", BinaryOperator::Remainder),
    ("<<", BinaryOperator::ShiftLeft),
    (">>", BinaryOperator::ShiftRight),
    ("&", BinaryOperator::BitAnd),
    ("|", BinaryOperator::BitOr),
    ("^", BinaryOperator::BitXor),
    ("==", BinaryOperator::Equal),
    ("!=", BinaryOperator::NotEqual),
    ("<", BinaryOperator::Less),
    ("<=", BinaryOperator::LessOrEqual),
    (">", BinaryOperator::Greater),
    (">=", BinaryOperator::GreaterOrEqual),
];

/// The operator that an expression applies, if it is one of those of [`Operation`].
pub fn operation<'p>(program: &'p Program, expression: &'p Expression) -> Option<Operation<'p>> {
    match &expression.kind {
        ExpressionKind::Binary { operator, left, right } => Some(Operation::Binary(*operator, left, right)),
        ExpressionKind::Assign { operator, target, value } => Some(Operation::Assign(*operator, target, value)),
        ExpressionKind::Unary { operator, operand } => match operator {
            UnaryOperator::PreIncrement => Some(Operation::Increment(operand, 1, false)),
            UnaryOperator::PreDecrement => Some(Operation::Increment(operand, -1, false)),
            UnaryOperator::PostIncrement => Some(Operation::Increment(operand, 1, true)),
            UnaryOperator::PostDecrement => Some(Operation::Increment(operand, -1, true)),
            _ => None,
        },
        ExpressionKind::Cast { operand, is_to_reference: false, .. } if is_number(program, expression.ty) => {
            Some(Operation::Convert(operand))
        }
        ExpressionKind::Call(call) => library_operation(program, call, expression.ty),
        _ => None,
    }
}

fn library_operation<'p>(program: &'p Program, call: &'p Call, result: TypeId) -> Option<Operation<'p>> {
    let Callee::Direct(function) = call.callee else { return None };
    let function = &program[function];
    if function.origin == Origin::User && !function.is_defaulted {
        return None;
    }
    let operands: Vec<&Expression> = call.object.iter().chain(&call.arguments).collect();
    let first = *operands.first()?;
    if call.object.is_some() && matches!(program[first.ty].kind, TypeKind::Pointer(_)) {
        return None;
    }
    let converts = matches!(function.kind, FunctionKind::Constructor | FunctionKind::Conversion)
        || ["to_int", "to_uint", "to_long", "to_ulong", "to_int64", "to_uint64"].contains(&&*function.name);
    if converts {
        return (operands.len() == 1 && is_number(program, result)).then_some(Operation::Convert(first));
    }
    let symbol = function.name.strip_prefix("operator")?;
    let is_channel = matches!(program[referred(program, first.ty)].kind, TypeKind::Stream { .. })
        || class_of(program, first.ty).is_some_and(|class| class.path.contains("stream"));
    let named = |symbol: &str| OPERATORS.iter().find(|known| known.0 == symbol).map(|known| known.1);
    match (symbol, &operands[..]) {
        _ if is_channel => None,
        ("++", _) => Some(Operation::Increment(first, 1, operands.len() == 2)),
        ("--", _) => Some(Operation::Increment(first, -1, operands.len() == 2)),
        ("=", [target, value]) => Some(Operation::Assign(None, target, value)),
        (_, [left, right]) => match named(symbol) {
            Some(operator) => Some(Operation::Binary(operator, left, right)),
            None => Some(Operation::Assign(Some(named(symbol.strip_suffix('=')?)?), left, right)),
        },
        _ => None,
    }
}

/// The type behind a reference, or else the type itself.
pub fn referred(program: &Program, ty: TypeId) -> TypeId {
    if let TypeKind::Reference(inner) = program[ty].kind { inner } else { ty }
}

/// The class that a type is, or refers to.
pub fn class_of(program: &Program, ty: TypeId) -> Option<&Class> {
    if let TypeKind::Class(class) = &program[referred(program, ty)].kind { Some(class) } else { None }
}

/// The width and signedness of an integer type of any kind.
pub fn integer_type(program: &Program, ty: TypeId) -> Option<(u32, bool)> {
    match program[referred(program, ty)].kind {
        TypeKind::Bool => Some((1, false)),
        TypeKind::Integer { bits, is_signed } | TypeKind::ApInt { bits, is_signed } => Some((bits, is_signed)),
        _ => None,
    }
}

pub fn is_number(program: &Program, ty: TypeId) -> bool {
    integer_type(program, ty).is_some()
        || matches!(program[referred(program, ty)].kind, TypeKind::Float { .. } | TypeKind::ApFixed { .. })
}

/// The variable that an expression is, apart from conversions.
pub fn plain_variable(program: &Program, expression: &Expression) -> Option<VariableId> {
    match (&expression.kind, operation(program, expression)) {
        (ExpressionKind::Variable(variable), _) => Some(*variable),
        (_, Some(Operation::Convert(operand))) => plain_variable(program, operand),
        _ => None,
    }
}

/// Each assignment to a variable by its name within `node`, and whether it only adds to the old value.
pub fn assignments(program: &Program, node: Node) -> Vec<(VariableId, bool)> {
    let assignment = |node| {
        let Node::Expression(expression) = node else { return None };
        match operation(program, expression)? {
            Operation::Assign(operator, target, _) => Some((plain_variable(program, target)?, operator.is_some())),
            Operation::Increment(target, ..) => Some((plain_variable(program, target)?, true)),
            _ => None,
        }
    };
    program.within(node).filter_map(assignment).collect()
}

/// The variables that may change other than by an assignment to their name, in their own function.
pub fn aliased_variables(program: &Program) -> HashSet<VariableId> {
    let mut aliased = HashSet::new();
    let may_change = |ty: TypeId| matches!(program[ty].kind, TypeKind::Reference(inner) if !program[inner].is_const);
    for variable in program.variables.iter().filter(|variable| may_change(variable.ty)) {
        variable.initializer.iter().for_each(|value| add_named(value, &mut aliased));
    }
    for (id, function) in program.functions.iter().enumerate() {
        let Some(body) = &function.body else { continue };
        let has_goto = has_goto(program, body);
        let assigned = assignments(program, Node::Statement(body)).into_iter().map(|(variable, _)| variable);
        aliased.extend(assigned.filter(|&variable| has_goto || program[variable].function != Some(FunctionId(id))));

        for node in program.nodes(FunctionId(id)) {
            let Node::Expression(expression) = node else { continue };
            match &expression.kind {
                ExpressionKind::Unary { operator: UnaryOperator::AddressOf, operand } => {
                    add_named(operand, &mut aliased);
                }
                ExpressionKind::Assign { target, .. } if !matches!(target.kind, ExpressionKind::Variable(_)) => {
                    add_named(target, &mut aliased);
                }
                ExpressionKind::List(items) if class_of(program, expression.ty).is_some() => {
                    items.iter().for_each(|item| add_named(item, &mut aliased));
                }
                ExpressionKind::Call(call) if operation(program, expression).is_none() => {
                    let callee = match call.callee {
                        Callee::Direct(callee) | Callee::Virtual(callee) => Some(&program[callee]),
                        Callee::Indirect(_) => None,
                    };
                    for (position, argument) in call.arguments.iter().enumerate() {
                        let parameter = callee.map(|callee| callee.parameters.get(position));
                        if parameter.is_none_or(|known| known.is_some_and(|&id| may_change(program[id].ty))) {
                            add_named(argument, &mut aliased);
                        }
                    }
                    let changed = call.object.iter().filter(|object| is_number(program, object.ty));
                    if !callee.is_some_and(|callee| callee.is_const) {
                        changed.for_each(|object| add_named(object, &mut aliased));
                    }
                }
                _ => {}
            }
        }
    }
    aliased
}

/// Adds the variables that an lvalue may be.
fn add_named(lvalue: &Expression, variables: &mut HashSet<VariableId>) {
    match &lvalue.kind {
        ExpressionKind::Variable(variable) => drop(variables.insert(*variable)),
        ExpressionKind::Cast { operand, is_implicit: false, .. } => add_named(operand, variables),
        ExpressionKind::Conditional { then, otherwise, .. } => {
            add_named(then, variables);
            add_named(otherwise, variables);
        }
        _ => {}
    }
}

pub fn has_goto(program: &Program, body: &Statement) -> bool {
    let is_goto = |node| matches!(node, Node::Statement(Statement { kind: StatementKind::Goto(_), .. }));
    program.within(Node::Statement(body)).any(is_goto)
}

/// Whether a statement in a loop's body can end that loop.
pub fn ends_loop(program: &Program, statement: &Statement, break_counts: bool) -> bool {
    let break_counts = match statement.kind {
        StatementKind::Return(_) | StatementKind::Goto(_) => return true,
        StatementKind::Break => return break_counts,
        StatementKind::Loop(_) | StatementKind::Switch { .. } => false,
        _ => break_counts,
    };
    let inner = program.children(Node::Statement(statement));
    inner.into_iter().any(|node| matches!(node, Node::Statement(inner) if ends_loop(program, inner, break_counts)))
}

/// Whether an expression is a call of a function of the user's.
pub fn is_user_call(program: &Program, expression: &Expression) -> bool {
    let ExpressionKind::Call(call) = &expression.kind else { return false };
    matches!(call.callee, Callee::Direct(callee) if program[callee].body.is_some()) && expression.value.is_none()
}

/// How a message refers to a function.
pub fn described(function: &Function) -> String {
    if function.kind == FunctionKind::Lambda { "a lambda".to_owned() } else { format!("`{}`", function.name) }
}

/// The pragmas directly in a block.
pub fn pragmas_in(block: &Statement) -> impl Iterator<Item = &Pragma> {
    block.statements().iter().filter_map(|statement| match &statement.kind {
        StatementKind::Pragma(pragma) if !pragma.is_disabled() => Some(&**pragma),
        _ => None,
    })
}

/// Whether a pragma has this name, and is not turned off.
pub fn is_on(pragma: &Pragma, name: &str) -> bool {
    let is_false = |text: &str| text == "0" || text.eq_ignore_ascii_case("false");
    let off = pragma.option("off");
    pragma.is(name) && off.is_none_or(|off| off.operands.first().is_some_and(|value| is_false(&value.expanded)))
}

pub fn is_inlined(function: &Function) -> bool {
    function.is_always_inlined || function.body.iter().flat_map(pragmas_in).any(|pragma| is_on(pragma, "inline"))
}

pub fn is_full_unroll(pragma: &Pragma) -> bool {
    is_on(pragma, "unroll") && pragma.option("factor").is_none() && pragma.option("region").is_none()
}

/// The value of an option that takes a word, in lower case, whether or not the option's name is written.
pub fn word_of(pragma: &Pragma, option: &str) -> Option<String> {
    if let Some(operand) = pragma.operand(option) {
        return Some(operand.expanded.trim().trim_matches('"').to_ascii_lowercase());
    }
    let spec = pragma::find(&pragma.name)?;
    let mut bare = pragma.options.iter().filter(|written| written.operands.is_empty());
    let word = bare.find(|written| spec.option_for_word(&written.name).is_some_and(|known| known.name == option))?;
    Some(word.name.to_ascii_lowercase())
}
