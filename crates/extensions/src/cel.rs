//! CEL, evaluated by the `cel` crate. It has no type checker, and only part of Kubernetes' functions, so an expression
//! may turn out to be beyond it. Callers then warn, and go on as if there were no such expression.

mod fields;
mod functions;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr};
use cel::parser::PrattParser;
use cel::{Context, Deadline, ExecutionError, IdedExpr, Value};

pub(crate) use self::values::{optional, typed, untyped};
use crate::memo::Memo;

const MAX_SOURCE_BYTES: usize = 16 << 10;
/// The evaluator recurses.
const MAX_DEPTH: usize = 48;
const MAX_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    /// The expression is wrong, or wrong for this value.
    Error(String),
    /// It may well be right.
    Unsupported(String),
    TooCostly,
}

struct Program {
    tree: IdedExpr,
    variables: Vec<String>,
}

fn parse(source: &str) -> Result<Program, Failure> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(Failure::Unsupported("it is longer than 16 KiB".into()));
    }
    let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
    let tree = guarded(|| parser.parse(source))?.map_err(|errors| {
        let first = errors.errors.first().map_or("", |error| &error.msg);
        Failure::Error(format!("compilation failed: {first}"))
    })?;
    if !is_within(&tree, MAX_DEPTH) {
        return Err(Failure::Unsupported("it nests too deeply".into()));
    }
    let variables = tree.references().variables().into_iter().map(String::from).collect();
    Ok(Program { tree, variables })
}

fn program(source: &str) -> Arc<Result<Program, Failure>> {
    static PARSED: Memo<Result<Program, Failure>> = Memo::new();
    PARSED.get(source, parse)
}

fn is_within(tree: &IdedExpr, depth: usize) -> bool {
    depth > 0 && children(tree).into_iter().all(|inner| is_within(inner, depth - 1))
}

fn children(tree: &IdedExpr) -> Vec<&IdedExpr> {
    fn of_entry(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
        match &entry.expr {
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
            EntryExpr::StructField(field) => vec![&field.value],
        }
    }
    match &tree.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(it) => vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(of_entry).collect(),
        Expr::Struct(fields) => fields.entries.iter().flat_map(of_entry).collect(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}

fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Failure::Unsupported("the evaluator failed on it".into()))
}

/// What can be told without a value. It keeps nothing. Ok: the variables that the expression names.
/// `schema` is that of `self`, or null.
pub(crate) fn check(source: &str, schema: &serde_json::Value) -> Result<Vec<String>, Failure> {
    let program = parse(source)?;
    if let Some(field) = fields::undefined(&program.tree, schema) {
        return Err(Failure::Error(format!("compilation failed: undefined field '{field}'")));
    }
    let references = program.tree.references();
    match references.functions().into_iter().filter(|name| !functions::exists(name)).min() {
        Some(name) => Err(Failure::Unsupported(format!("it has no {name}()"))),
        None => Ok(program.variables),
    }
}

pub(crate) fn mentions(source: &str, variable: &str) -> bool {
    source.contains(variable)
        && (*program(source)).as_ref().map_or(true, |it| it.variables.iter().any(|it| it == variable))
}

/// The time that all the expressions about one object may take.
#[derive(Clone, Copy)]
pub(crate) struct Budget(Deadline);

impl Budget {
    pub(crate) fn start() -> Self {
        Self(Deadline::after(MAX_TIME))
    }
}

/// The variables that expressions see.
pub(crate) struct Scope<'a>(Context<'a, 'a>, &'a Budget);

impl<'a> Scope<'a> {
    pub(crate) fn new(budget: &'a Budget) -> Self {
        let mut context = functions::context();
        context.set_interrupt(&budget.0);
        Self(context, budget)
    }

    pub(crate) fn bind(&mut self, name: &str, value: Value) {
        self.0.add_variable_from_value(name, value);
    }

    pub(crate) fn test(&self, source: &str) -> Result<bool, Failure> {
        match self.evaluate(source)? {
            Value::Bool(holds) => Ok(holds),
            _ => Err(Failure::Error("the result is not a bool".into())),
        }
    }

    pub(crate) fn text(&self, source: &str) -> Option<String> {
        if let Ok(Value::String(text)) = self.evaluate(source) { Some(text.to_string()) } else { None }
    }

    fn evaluate(&self, source: &str) -> Result<Value, Failure> {
        use ExecutionError::*;
        // The evaluator looks at the clock only in loops.
        if cel::Interrupt::is_interrupted(&self.1.0) {
            return Err(Failure::TooCostly);
        }
        let program = program(source);
        let program = (*program).as_ref().map_err(Clone::clone)?;
        guarded(|| self.0.resolve(&program.tree))?.map_err(|error| match error {
            Interrupted | IterationBudgetExceeded { .. } => Failure::TooCostly,
            NoSuchKey(key) => Failure::Error(format!("no such key: {key:.253}")),
            FunctionError { .. } | DivisionByZero(_) | RemainderByZero(_) | Overflow(..) | IndexOutOfBounds(_) => {
                Failure::Error(format!("{:.200}", error.to_string()))
            }
            UndeclaredReference(name) => Failure::Unsupported(format!("it has no {name}")),
            // Upstream refuses a definition whose types do not fit, so here it is likelier that an overload is missing.
            _ => Failure::Unsupported("it has no such operation on these types".into()),
        })
    }
}
