//! A web framework's `Json<T>`, which is stored as its `T`, and with a status as `(u16, T)`.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};

use crate::LockError;
use crate::api::replay::typed::replayed;
use crate::attribute::Denial;

/// A number that both frameworks take for a status.
#[derive(Serialize)]
struct Status(u16);

impl<'de> Deserialize<'de> for Status {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u16::deserialize(deserializer)? {
            code @ 100..=999 => Ok(Self(code)),
            _ => Err(D::Error::custom("not a status")),
        }
    }
}

fn with_status<S, T, E>(
    denial: Denial,
    from_u16: fn(u16) -> Result<S, E>,
) -> Result<(S, T), LockError>
where
    T: Serialize + DeserializeOwned,
    E: std::fmt::Debug,
{
    let (Status(code), value) = replayed(denial)?;
    Ok((from_u16(code).expect("`Status` checks the range"), value))
}

/// `Json` is known by its shape, since it lives in `axum` and the feature brings only `axum-core`.
#[cfg(feature = "axum")]
mod axum {
    use std::ops::Deref;

    use axum_core::response::IntoResponse;
    use http::StatusCode;

    use super::{Denial, DeserializeOwned, LockError, Serialize, replayed, with_status};
    use crate::attribute::replay::enabled::Value;
    use crate::encoding::encode;

    pub struct Alone;
    pub struct AfterStatus;

    impl<J, T> Value<Alone> for J
    where
        J: IntoResponse + Deref<Target = T> + From<T>,
        T: Serialize + DeserializeOwned,
    {
        fn encode(&self) -> Result<Vec<u8>, String> {
            encode::<T>(&**self)
        }

        fn replayed(denial: Denial) -> Result<Self, LockError> {
            replayed::<T>(denial).map(J::from)
        }
    }

    impl<J, T> Value<AfterStatus> for (StatusCode, J)
    where
        J: IntoResponse + Deref<Target = T> + From<T>,
        T: Serialize + DeserializeOwned,
    {
        fn encode(&self) -> Result<Vec<u8>, String> {
            encode::<(u16, T)>(&(self.0.as_u16(), &*self.1))
        }

        fn status(&self) -> Option<u16> {
            Some(self.0.as_u16())
        }

        fn replayed(denial: Denial) -> Result<Self, LockError> {
            let (status, value): (_, T) = with_status(denial, StatusCode::from_u16)?;
            Ok((status, J::from(value)))
        }
    }
}

#[cfg(feature = "actix-web")]
mod actix {
    use actix_web::http::StatusCode;
    use actix_web::web::Json;

    use super::{Denial, DeserializeOwned, LockError, Serialize, replayed, with_status};
    use crate::attribute::replay::enabled::Value;
    use crate::encoding::encode;

    pub struct AsJson;

    impl<T: Serialize + DeserializeOwned> Value<AsJson> for Json<T> {
        fn encode(&self) -> Result<Vec<u8>, String> {
            encode::<T>(&self.0)
        }

        fn replayed(denial: Denial) -> Result<Self, LockError> {
            replayed(denial).map(Self)
        }
    }

    impl<T: Serialize + DeserializeOwned> Value<AsJson> for (StatusCode, Json<T>) {
        fn encode(&self) -> Result<Vec<u8>, String> {
            encode::<(u16, T)>(&(self.0.as_u16(), &self.1.0))
        }

        fn status(&self) -> Option<u16> {
            Some(self.0.as_u16())
        }

        fn replayed(denial: Denial) -> Result<Self, LockError> {
            with_status(denial, StatusCode::from_u16).map(|(status, value)| (status, Json(value)))
        }
    }

    /// The order that actix-web can reply with.
    impl<T: Serialize + DeserializeOwned> Value<AsJson> for (Json<T>, StatusCode) {
        fn encode(&self) -> Result<Vec<u8>, String> {
            encode::<(u16, T)>(&(self.1.as_u16(), &self.0.0))
        }

        fn status(&self) -> Option<u16> {
            Some(self.1.as_u16())
        }

        fn replayed(denial: Denial) -> Result<Self, LockError> {
            with_status(denial, StatusCode::from_u16).map(|(status, value)| (Json(value), status))
        }
    }
}
