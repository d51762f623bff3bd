//! Builds a key from the pieces of a template.

use std::fmt::{self, Display, Write};

use sha2::{Digest, Sha256};

/// A key, as far as it has been written.
#[must_use]
pub struct Key {
    pub(super) text: String,
    /// The first placeholder that wrote nothing.
    pub(super) empty: Option<&'static str>,
    /// Each placeholder's text, if `once` needs it.
    pub(super) values: Option<Vec<String>>,
}

impl Key {
    /// `capacity` is a guess at its length.
    pub fn new(capacity: usize) -> Self {
        Self {
            text: String::with_capacity(capacity),
            empty: None,
            values: None,
        }
    }

    /// For `once`, which tells calls apart by each value, since the key runs them together.
    pub fn keeping_values(mut self) -> Self {
        self.values = Some(Vec::new());
        self
    }

    /// Adds fixed text.
    pub fn text(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    /// Adds the value of the placeholder `source`.
    pub fn value<T: KeyValue + ?Sized>(mut self, source: &'static str, value: &T) -> Self {
        self.write(source, format_args!("{}", Shown(value)));
        self
    }

    /// Adds the first 128 bits of the value's SHA-256, in hexadecimal.
    pub fn hash<T: KeyValue + ?Sized>(self, source: &'static str, value: &T) -> Self {
        let start = self.text.len();
        self.value(source, value).hash_from(start)
    }

    fn write(&mut self, source: &'static str, value: fmt::Arguments<'_>) {
        let start = self.text.len();
        (self.text.write_fmt(value)).expect("a placeholder's `Display` gave an error");
        if self.text.len() == start {
            self.empty.get_or_insert(source);
        }
        if let Some(values) = &mut self.values {
            values.push(self.text[start..].to_owned());
        }
    }

    fn hash_from(mut self, start: usize) -> Self {
        let digest = Sha256::digest(&self.text[start..]);
        let first = (digest.first_chunk()).expect("a SHA-256 has 32 bytes");
        self.text.truncate(start);
        _ = write!(self.text, "{:032x}", u128::from_be_bytes(*first));
        self
    }
}

/// `Display`, with advice for the types that lack it.
#[diagnostic::on_unimplemented(
    message = "a placeholder needs `Display`, which `{Self}` lacks",
    label = "name a field or a method; for an `Option`, refuse a `None` before this call, since `<key?>` would run it with no lock"
)]
pub trait KeyValue {
    /// As `Display`.
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

#[diagnostic::do_not_recommend]
impl<T: Display + ?Sized> KeyValue for T {
    fn show(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt(f)
    }
}

struct Shown<'a, T: ?Sized>(&'a T);

impl<T: KeyValue + ?Sized> Display for Shown<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.show(f)
    }
}

/// What may stand before the `?` of a placeholder.
#[diagnostic::on_unimplemented(
    message = "`?` in a placeholder needs an `Option`, and this is `{Self}`",
    label = "remove the `?`, or make an `Option` of the value, as in `<result.as_ref().ok()?>`"
)]
pub trait OptionalValue {
    /// What it may hold.
    type Value;

    /// As `Option::as_ref`.
    fn get(&self) -> Option<&Self::Value>;
}

#[diagnostic::do_not_recommend]
impl<T> OptionalValue for Option<T> {
    type Value = T;

    fn get(&self) -> Option<&T> {
        self.as_ref()
    }
}

#[diagnostic::do_not_recommend]
impl<T: OptionalValue> OptionalValue for &T {
    type Value = T::Value;

    fn get(&self) -> Option<&T::Value> {
        T::get(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: OptionalValue> OptionalValue for &mut T {
    type Value = T::Value;

    fn get(&self) -> Option<&T::Value> {
        T::get(self)
    }
}
