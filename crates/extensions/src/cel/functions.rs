//! The functions that expressions can call.

use std::sync::{Arc, LazyLock};

use cel::extractors::This;
use cel::{Context, Env, ExecutionError, RuntimeOptions, extensions};

use crate::{pattern, schema};

/// For one expression, as many as upstream's limit on cost allows at the most.
const MAX_ITERATIONS: u64 = 1_000_000;

/// Those of [`context`], and those that the evaluator has in itself.
const OTHERS: [&str; 6] = ["duration", "timestamp", "matches", "isURL", "or", "orValue"];

static LIBRARY: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut library = Env::stdlib();
    library.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    for extension in [extensions::strings, extensions::sets, extensions::network] {
        // It fails only for a name that is taken.
        let _ = library.add_extension(extension);
    }
    Arc::new(library)
});

pub(super) fn exists(name: &str) -> bool {
    let is_operator = !name.starts_with(|first: char| first.is_ascii_alphabetic());
    let mut spaces = ["", "optional.", "sets.", "strings.", "ip."].into_iter();
    is_operator || OTHERS.contains(&name) || spaces.any(|space| LIBRARY.function(&[space, name].concat()).is_some())
}

/// The crate's own times need a megabyte of time zones, so here durations and timestamps are counts of nanoseconds,
/// which compare, add and subtract as they should. And its own `matches` has another syntax than Go's.
pub(super) fn context<'a>() -> Context<'a, 'a> {
    let mut context = Context::with_env(LIBRARY.clone());
    for (name, format) in [("duration", "duration"), ("timestamp", "date-time")] {
        let _ = context.add_function(name, move |text: cel::Value| match text {
            cel::Value::String(text) => (schema::nanoseconds(format, &text).map(cel::Value::Int))
                .ok_or_else(|| ExecutionError::function_error(name, format!("the text is not a {name}"))),
            converted => Ok(converted),
        });
    }
    let _ = context.add_function("matches", |This(text): This<Arc<String>>, pattern: Arc<String>| {
        pattern::is_match(&pattern, &text).map_err(|cause| ExecutionError::function_error("matches", cause))
    });
    let _ = context.add_function("isURL", |text: Arc<String>| schema::is_uri(&text));
    context
}
