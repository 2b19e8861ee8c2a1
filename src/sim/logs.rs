//! Puts the logs and panics of a run's thread on its timeline.

use std::{
    cell::RefCell,
    fmt::{Debug, Write},
    sync::Once,
};

use tracing::{
    Dispatch, Event, Level, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id},
    subscriber::DefaultGuard,
};
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    layer::Context,
    prelude::*,
    registry::LookupSpan,
};

use super::timeline::Timeline;

thread_local! {
    static RUNNING: RefCell<Option<Timeline>> = const { RefCell::new(None) };
}

/// Captures until it is dropped.
pub(super) struct Capture {
    _logs: DefaultGuard,
}

pub(super) fn capture(timeline: &Timeline, level: Level) -> Capture {
    // tokio swallows a task's panic, and a world recovers from a plugin's. Both are bugs.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        // While only one subscriber exists, tracing lets whichever thread first reaches a log line
        // decide for all threads whether it is enabled. A second subscriber prevents that.
        std::mem::forget(Dispatch::new(
            tracing_subscriber::registry().with(LevelFilter::OFF),
        ));
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if let Ok(Some(timeline)) = RUNNING.try_with(|running| running.borrow().clone()) {
                timeline.violation("no panics", panic.to_string().replace('\n', " "));
            }
            print(panic);
        }));
    });
    RUNNING.set(Some(timeline.clone()));
    let filter = Targets::new()
        .with_default(Level::INFO)
        .with_target("evershard", level)
        .with_target("quinn", Level::ERROR);
    let subscriber = tracing_subscriber::registry().with(Logs(timeline.clone()));
    Capture {
        _logs: tracing::subscriber::set_default(subscriber.with(filter)),
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        RUNNING.set(None);
    }
}

struct Logs(Timeline);

#[derive(Default)]
struct Fields {
    node: Option<String>,
    message: String,
    others: String,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            "node" => self.node = Some(format!("{value:?}")),
            "role" => {}
            name => _ = write!(self.others, " {name}={value:?}"),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Logs {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut line = Fields::default();
        event.record(&mut line);
        for span in context.event_scope(event).into_iter().flatten() {
            if let Some(Fields { node, others, .. }) = span.extensions().get() {
                line.node = node.clone().or(line.node);
                line.others += others;
            }
        }
        (self.0).note(line.node.unwrap_or_default(), line.message + &line.others);
    }
}
