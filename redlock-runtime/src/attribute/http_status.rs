//! Finds the HTTP status in a function's value, since a reply that asks the client to try again is
//! no success for `once`.
//!
//! The expansion knows the value's own type. So it calls a method of [`Status`], and where that type
//! has no status in one place, the call falls through `Deref` to the next.

use std::marker::PhantomData;
use std::ops::Deref;

use http::StatusCode;

/// Whether a client is meant to send its request again after this status.
pub(super) fn asks_for_retry(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..=599)
}

/// Looks at the value itself, or at the first part of a tuple.
pub struct Status<T>(StatusAtEnd<T>);

/// Looks at the last part of a tuple, where actix-web has it.
pub struct StatusAtEnd<T>(NoStatus, PhantomData<fn(&T)>);

pub struct NoStatus;

impl<T> Status<T> {
    pub fn of(_: &T) -> Self {
        Self(StatusAtEnd(NoStatus, PhantomData))
    }
}

impl<T: HasStatus<First>> Status<T> {
    pub fn asks_for_retry(&self, value: &T) -> bool {
        value.status().is_some_and(asks_for_retry)
    }
}

impl<T: HasStatus<Last>> StatusAtEnd<T> {
    pub fn asks_for_retry(&self, value: &T) -> bool {
        value.status().is_some_and(asks_for_retry)
    }
}

impl NoStatus {
    pub fn asks_for_retry<T>(&self, _: &T) -> bool {
        false
    }
}

impl<T> Deref for Status<T> {
    type Target = StatusAtEnd<T>;

    fn deref(&self) -> &StatusAtEnd<T> {
        &self.0
    }
}

impl<T> Deref for StatusAtEnd<T> {
    type Target = NoStatus;

    fn deref(&self) -> &NoStatus {
        &self.0
    }
}

pub struct First;
pub struct Last;

/// `Place` only keeps apart the implementations for the two ends of a tuple.
pub trait HasStatus<Place> {
    fn status(&self) -> Option<u16>;
}

impl<T: HasStatus<Place>, Place> HasStatus<Place> for Option<T> {
    fn status(&self) -> Option<u16> {
        self.as_ref()?.status()
    }
}

impl<T: HasStatus<Place>, E, Place> HasStatus<Place> for Result<T, E> {
    fn status(&self) -> Option<u16> {
        self.as_ref().ok()?.status()
    }
}

/// Each line is the place, the type's parameters, the type, and its status as a function of `it`.
macro_rules! statuses {
    ($($place:ident [$($parameters:tt)*] $type:ty: |$it:ident| $status:expr;)+) => {$(
        impl<$($parameters)*> HasStatus<$place> for $type {
            fn status(&self) -> Option<u16> {
                let $it = self;
                $status
            }
        }
    )+};
}

statuses! {
    First [] StatusCode: |it| Some(it.as_u16());
    First [] http::response::Parts: |it| Some(it.status.as_u16());
    First [B] http::Response<B>: |it| Some(it.status().as_u16());
    First [S: HasStatus<First>, A] (S, A): |it| it.0.status();
    First [S: HasStatus<First>, A, B] (S, A, B): |it| it.0.status();
    First [S: HasStatus<First>, A, B, C] (S, A, B, C): |it| it.0.status();
    First [S: HasStatus<First>, A, B, C, D] (S, A, B, C, D): |it| it.0.status();
    Last [A, S: HasStatus<First>] (A, S): |it| it.1.status();
    Last [A, B, S: HasStatus<First>] (A, B, S): |it| it.2.status();
}

#[cfg(feature = "actix-web")]
statuses! {
    First [] actix_web::http::StatusCode: |it| Some(it.as_u16());
    First [B] actix_web::HttpResponse<B>: |it| Some(it.status().as_u16());
}
