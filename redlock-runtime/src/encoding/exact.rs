//! A value as a tree that is equal just when two values mean the same.
//!
//! It is the tree that CBOR gives, but for three things:
//!
//! - `Some(None)` and `Some(())` differ from `None`. In a request they often mean "clear this field".
//! - A struct's `Option` that is `None` is left out, so a deploy may add one.
//! - A `HashSet` is sorted, since serde writes it in a new order each time.
//!
//! Digests of it are stored, so it must not change.

use std::collections::HashSet;

use ciborium::Value;
use ciborium::value::Error;
use serde::ser::{self, Serialize};

use super::compare::canonical;
use crate::base::is_like;

/// The tag of a `Some` round nothing. Any number would do, since only a digest leaves the process.
const SOME: u64 = 0x736f_6d65;

type Made<T = Value> = Result<T, Error>;

pub(super) fn tree<T: Serialize + ?Sized>(value: &T) -> Option<Value> {
    value.serialize(Exact).ok()
}

struct Exact;

/// A sequence or a map so far, and the variant that it belongs to.
struct Parts<T> {
    variant: Option<&'static str>,
    parts: Vec<T>,
}

impl<T> Parts<T>
where
    Value: From<Vec<T>>,
{
    fn of(variant: Option<&'static str>) -> Made<Self> {
        let parts = Vec::new();
        Ok(Self { variant, parts })
    }

    fn finish(self) -> Made {
        let whole = Value::from(self.parts);
        Ok(match self.variant {
            Some(variant) => in_variant(variant, whole),
            None => whole,
        })
    }
}

fn in_variant(variant: &str, value: Value) -> Value {
    Value::Map(vec![(variant.into(), value)])
}

macro_rules! scalars {
    ($($method:ident: $type:ty),+) => {$(
        fn $method(self, value: $type) -> Made {
            Ok(value.into())
        }
    )+};
}

impl ser::Serializer for Exact {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Parts<Value>;
    type SerializeTuple = Parts<Value>;
    type SerializeTupleStruct = Parts<Value>;
    type SerializeTupleVariant = Parts<Value>;
    type SerializeMap = Parts<(Value, Value)>;
    type SerializeStruct = Parts<(Value, Value)>;
    type SerializeStructVariant = Parts<(Value, Value)>;

    scalars!(
        serialize_bool: bool, serialize_char: char, serialize_str: &str, serialize_bytes: &[u8],
        serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64,
        serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64,
        serialize_i128: i128, serialize_u128: u128, serialize_f32: f32, serialize_f64: f64
    );

    fn is_human_readable(&self) -> bool {
        false
    }

    fn serialize_none(self) -> Made {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Made {
        Ok(match value.serialize(self)? {
            nothing @ (Value::Null | Value::Tag(SOME, _)) => Value::Tag(SOME, nothing.into()),
            something => something,
        })
    }

    fn serialize_unit(self) -> Made {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &str) -> Made {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Made {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Made {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Made {
        Ok(in_variant(variant, value.serialize(self)?))
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Made {
        let items = items.into_iter().map(|item| item.serialize(Self));
        let mut items: Vec<Value> = items.collect::<Made<_>>()?;
        if is_like::<I, HashSet<()>>() {
            items.sort_by_cached_key(|item| canonical(item.clone()));
        }
        Ok(items.into())
    }

    fn serialize_seq(self, _: Option<usize>) -> Made<Self::SerializeSeq> {
        Parts::of(None)
    }

    fn serialize_tuple(self, _: usize) -> Made<Self::SerializeTuple> {
        Parts::of(None)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Made<Self::SerializeTupleStruct> {
        Parts::of(None)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Made<Self::SerializeTupleVariant> {
        Parts::of(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Made<Self::SerializeMap> {
        Parts::of(None)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Made<Self::SerializeStruct> {
        Parts::of(None)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Made<Self::SerializeStructVariant> {
        Parts::of(Some(variant))
    }
}

macro_rules! sequences {
    ($($trait:ident::$method:ident),+) => {$(
        impl ser::$trait for Parts<Value> {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Made<()> {
                self.parts.push(item.serialize(Exact)?);
                Ok(())
            }

            fn end(self) -> Made {
                self.finish()
            }
        }
    )+};
}

sequences!(
    SerializeSeq::serialize_element,
    SerializeTuple::serialize_element,
    SerializeTupleStruct::serialize_field,
    SerializeTupleVariant::serialize_field
);

macro_rules! structs {
    ($($trait:ident),+) => {$(
        impl ser::$trait for Parts<(Value, Value)> {
            type Ok = Value;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &str, field: &T) -> Made<()> {
                let value = field.serialize(Exact)?;
                // Any other type that writes a null may mean by it something else than no field.
                if !(value.is_null() && is_like::<T, Option<()>>()) {
                    self.parts.push((name.into(), value));
                }
                Ok(())
            }

            fn end(self) -> Made {
                self.finish()
            }
        }
    )+};
}

structs!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts<(Value, Value)> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Made<()> {
        self.parts.push((key.serialize(Exact)?, Value::Null));
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Made<()> {
        let no_key = || Error::Custom("a map's value came before its key".into());
        self.parts.last_mut().ok_or_else(no_key)?.1 = value.serialize(Exact)?;
        Ok(())
    }

    fn end(self) -> Made {
        self.finish()
    }
}
