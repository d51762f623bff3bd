//! Capture of `tracing` events.

use std::fmt::{self, Write};
use std::sync::{Mutex, Once};

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::locked;

static ENTRIES: Mutex<Vec<LogEntry>> = Mutex::new(Vec::new());

/// One captured event.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// Its level.
    pub level: Level,
    /// Its message and `name=value` fields, then the name and fields of each enclosing span.
    pub text: String,
}

/// The events of every thread in this process since [`Logs::capture`].
///
/// Tests run side by side, so each picks out its own by a key or an address that only it uses.
#[derive(Debug)]
pub struct Logs {
    start: usize,
}

impl Logs {
    /// Starts to capture. The first call installs the global subscriber.
    pub fn capture() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let levels = Targets::new()
                .with_default(Level::INFO)
                .with_target("redlock", Level::TRACE);
            let subscriber = tracing_subscriber::registry().with(levels).with(Capture);
            tracing::subscriber::set_global_default(subscriber)
                .expect("another global subscriber is installed");
        });
        Self {
            start: locked(&ENTRIES).len(),
        }
    }

    /// The events whose text contains `text`, oldest first.
    pub fn containing(&self, text: &str) -> Vec<LogEntry> {
        let entries = locked(&ENTRIES);
        let matching = entries[self.start..]
            .iter()
            .filter(|entry| entry.text.contains(text));
        matching.cloned().collect()
    }

    /// The texts of the warnings that contain `text`.
    pub fn warnings(&self, text: &str) -> Vec<String> {
        self.at(Level::WARN, text)
    }

    /// The texts of the errors that contain `text`.
    pub fn errors(&self, text: &str) -> Vec<String> {
        self.at(Level::ERROR, text)
    }

    fn at(&self, level: Level, text: &str) -> Vec<String> {
        let entries = self.containing(text).into_iter();
        entries
            .filter(|entry| entry.level == level)
            .map(|entry| entry.text)
            .collect()
    }
}

struct Capture;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Capture {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        if let Some(span) = context.span(id)
            && let Some(fields) = span.extensions_mut().get_mut::<Fields>()
        {
            values.record(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let mut text = fields.0;
        for span in context.event_scope(event).into_iter().flatten() {
            if let Some(Fields(fields)) = span.extensions().get() {
                let _ = write!(text, " in {}{{{fields}}}", span.name());
            }
        }
        let level = *event.metadata().level();
        locked(&ENTRIES).push(LogEntry { level, text });
    }
}

#[derive(Default)]
struct Fields(String);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let gap = if self.0.is_empty() { "" } else { " " };
        let _ = match field.name() {
            "message" => write!(self.0, "{gap}{value:?}"),
            name => write!(self.0, "{gap}{name}={value:?}"),
        };
    }
}
