use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::net::IpAddr;

use proptest::collection::{btree_map, hash_map, hash_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serializer};
use serde_json::value::RawValue;

use super::*;

/// Declares types that can be stored and compared.
macro_rules! stored {
    ($($item:item)+) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)+};
}

stored! {
    enum Shape {
        Unit,
        Wide(i128, u128),
        Text(String),
        Fields { letter: char, maybe: Option<i64>, set: HashSet<u16> },
        List(Vec<Shape>),
        Map(HashMap<(i8, Option<String>), Shape>),
    }
    struct Receipt { id: u64, note: Option<String> }
    #[serde(untagged)]
    enum Untagged { Number(u64), Wide(u128), Receipt(Receipt), Same(u64) }
    #[serde(tag = "type")]
    enum Tagged { Paid { amount: f64 }, From { address: IpAddr } }
    struct Flat { #[serde(flatten)] receipt: Receipt, #[serde(flatten)] rest: BTreeMap<String, i8> }
}

fn shape() -> impl Strategy<Value = Shape> {
    let wide = (any::<i128>(), any::<u128>(), 0..128);
    let fields = (
        any::<char>(),
        any::<Option<i64>>(),
        hash_set(any::<u16>(), 0..6),
    );
    let leaf = prop_oneof![
        Just(Shape::Unit),
        wide.prop_map(|(signed, unsigned, by)| Shape::Wide(signed >> by, unsigned >> by)),
        any::<String>().prop_map(Shape::Text),
        fields.prop_map(|(letter, maybe, set)| Shape::Fields { letter, maybe, set }),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Shape::List),
            hash_map(any::<(i8, Option<String>)>(), inner, 0..4).prop_map(Shape::Map),
        ]
    })
}

/// With no check that it can be read.
fn as_cbor(value: &impl Serialize) -> Vec<u8> {
    [vec![CBOR], cbor::write(value).unwrap()].concat()
}

fn read_as<T: Serialize + DeserializeOwned>(value: &impl Serialize) -> Result<T, String> {
    decode(&as_cbor(value))
}

#[track_caller]
fn assert_comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(decode(&encode::<T>(&value).unwrap()), Ok(value));
}

#[track_caller]
fn assert_not_stored<T: Serialize + DeserializeOwned>(value: T) {
    let error = encode::<T>(&value).unwrap_err();
    assert!(error.contains("cannot be read back"), "{error}");
}

#[track_caller]
fn assert_noticed<T: Serialize + DeserializeOwned + Debug>(value: impl Serialize) {
    let error = read_as::<T>(&value).unwrap_err();
    assert!(error.contains("the type has changed"), "{error}");
}

fn receipt(note: Option<&str>) -> Receipt {
    let note = note.map(str::to_owned);
    Receipt { id: 7, note }
}

/// A map that is written in exactly this order.
struct Entries<K, V>(Vec<(K, V)>);

impl<K: Serialize, V: Serialize> Serialize for Entries<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_come_back_equal(value in shape()) {
        assert_comes_back(value);
    }

    #[test]
    fn floats_come_back_bit_for_bit(wide: u64, narrow in prop::num::f32::ANY) {
        let read: (f64, f32) = read_as(&(f64::from_bits(wide), narrow)).unwrap();
        prop_assert_eq!((read.0.to_bits(), read.1.to_bits()), (wide, narrow.to_bits()));
    }

    #[test]
    fn a_value_cut_short_or_run_on_is_refused(value in shape(), at: prop::sample::Index) {
        let bytes = as_cbor(&value);
        prop_assert!(decode::<Shape>(&bytes[..at.index(bytes.len())]).is_err());
        prop_assert!(decode::<Shape>(&[&bytes[..], &[0]].concat()).is_err());
    }

    #[test]
    fn a_changed_byte_is_an_error_or_a_sound_value(
        value in shape(),
        at: prop::sample::Index,
        byte: u8,
    ) {
        let mut bytes = as_cbor(&value);
        *at.get_mut(&mut bytes) = byte;
        if let Ok(read) = decode::<Shape>(&bytes) {
            assert_comes_back(read);
        }
    }

    #[test]
    fn a_digest_ignores_the_order_of_maps_at_any_depth(
        (sorted, shuffled) in btree_map(any::<(i128, String)>(), any::<u8>(), 0..8)
            .prop_map(Vec::from_iter)
            .prop_flat_map(|entries| (Just(entries.clone()), Just(entries).prop_shuffle())),
    ) {
        let nest = |entries: Vec<_>| [Entries(vec![(Entries(entries.clone()), Entries(entries))])];
        prop_assert_eq!(digest(&nest(sorted)), digest(&nest(shuffled)));
    }

    #[test]
    fn different_values_have_different_digests(one in shape(), other in shape()) {
        prop_assume!(one != other);
        prop_assert_ne!(digest(&one), digest(&other));
        prop_assert_ne!(exact_digest(&one), exact_digest(&other));
    }
}

/// Later releases read what this one stores.
#[test]
fn the_stored_bytes_and_the_digest_are_fixed() {
    let value = receipt(Some("a"));
    let bytes = b"\xa2\x62id\x07\x64note\x61a";
    assert_eq!(
        encode::<Receipt>(&value).unwrap(),
        [b"v", &bytes[..]].concat()
    );
    assert_eq!(exact_digest(&value).unwrap(), Sha256::digest(bytes)[..]);
    let nothing = b"\xda\x73\x6f\x6d\x65\xf6";
    assert_eq!(
        exact_digest(&Some(())).unwrap(),
        Sha256::digest(nothing)[..]
    );
    let address = IpAddr::from([10, 0, 0, 1]);
    assert_eq!(
        encode::<Tagged>(&Tagged::From { address }).unwrap(),
        br#"j{"type":"From","address":"10.0.0.1"}"#
    );
    let reversed = Entries(vec![("note", Value::from("a")), ("id", Value::from(7))]);
    assert_eq!(digest(&reversed).unwrap(), Sha256::digest(bytes)[..]);
}

#[test]
fn extremes_come_back_equal() {
    assert_comes_back((i128::MIN, i128::MAX, u128::MAX, i128::from(i64::MIN) - 1));
    assert_comes_back((f64::INFINITY, f64::MIN_POSITIVE, f32::MAX, ()));
    assert!(read_as::<f64>(&-0.0).unwrap().is_sign_negative());
    assert!(read_as::<f32>(&f32::NAN).unwrap().is_nan());
    assert_comes_back("é".repeat(100_000));
    assert_comes_back(BTreeMap::from([("k".repeat(10_000), Ok::<u8, ()>(1))]));
}

#[test]
fn untagged_tagged_and_flattened_types_come_back_equal() {
    assert_comes_back(vec![Untagged::Number(1), Untagged::Receipt(receipt(None))]);
    assert_comes_back(Tagged::Paid { amount: 0.1 });
    let (receipt, rest) = (receipt(Some("a")), [("k".repeat(10_000), -1)].into());
    assert_comes_back(Flat { receipt, rest });
}

#[test]
fn what_only_json_reads_back_comes_back_equal() {
    stored! {
        enum Kind { Card }
        struct FlatKind { id: u8, #[serde(flatten)] kind: Kind }
        struct Host { address: IpAddr, load: f64 }
        struct FlatHost { #[serde(flatten)] host: Host }
    }
    assert_comes_back(FlatKind {
        id: 1,
        kind: Kind::Card,
    });
    let address = IpAddr::from([127, 0, 0, 1]);
    assert_comes_back(Tagged::From { address });
    for load in [0.1 + 0.2, 1.0 / 3.0e-200, 2.225_073_858_507_201e-308] {
        assert_comes_back(FlatHost {
            host: Host { address, load },
        });
    }
    for text in [r#"{"b": 1,  "a": [1.50]}"#, "1e999", "null"] {
        let raw = RawValue::from_string(text.into()).unwrap();
        let bytes = encode::<Box<RawValue>>(&raw).unwrap();
        assert_eq!(decode::<Box<RawValue>>(&bytes).unwrap().get(), text);
    }
}

#[test]
fn a_flattened_map_with_numbers_as_keys_comes_back_equal() {
    stored! {
        struct Year(i32);
        struct Counts { id: Option<Year>, shapes: Vec<Shape>, #[serde(flatten)] by_year: BTreeMap<u32, f64> }
    }
    assert_comes_back(vec![Counts {
        id: Some(Year(-1)),
        shapes: vec![Shape::Unit, Shape::Text("a".into()), Shape::Wide(-2, 3)],
        by_year: [(2026, 0.5)].into(),
    }]);
}

#[test]
fn a_changed_type_is_noticed_in_json_too() {
    stored! {
        #[serde(tag = "type")]
        enum Shorter { From {} }
        #[serde(tag = "type")]
        enum Grown { From { address: IpAddr, port: Option<u16> } }
    }
    let address = IpAddr::from([127, 0, 0, 1]);
    let bytes = encode::<Tagged>(&Tagged::From { address }).unwrap();
    assert!(decode::<Shorter>(&bytes).is_err());
    assert_eq!(
        decode(&bytes),
        Ok(Grown::From {
            address,
            port: None
        })
    );
}

#[test]
fn a_value_that_would_come_back_changed_or_not_at_all_is_not_stored() {
    stored! {
        struct Sparse { #[serde(skip_serializing_if = "Vec::is_empty")] items: Vec<u8> }
        struct Patch { note: Option<Option<String>> }
        #[serde(untagged)]
        enum Reply { Short { id: u8 }, Long { id: u8, note: Option<u8> } }
    }
    assert_not_stored(Sparse { items: Vec::new() });
    assert_comes_back(Sparse { items: vec![1] });
    assert_not_stored(Reply::Long { id: 1, note: None });
    assert_not_stored(Some(None::<u8>));
    assert_not_stored(vec![Some(())]);
    assert_not_stored(Patch { note: Some(None) });
    assert_not_stored(Untagged::Wide(u128::MAX));
    assert_comes_back(vec![Some(Some(1)), None]);
}

#[test]
fn a_variant_that_is_written_like_an_earlier_one_comes_back_as_that() {
    assert_eq!(read_as(&Untagged::Same(1)), Ok(Untagged::Number(1)));
}

#[test]
fn a_value_that_fits_only_as_json_is_stored() {
    assert_comes_back(vec![0.1_f64; 120_000]);
}

#[test]
fn too_many_bytes_are_refused_with_the_remedy() {
    let error = encode::<Vec<u8>>(&vec![255_u8; 600_000]).unwrap_err();
    assert!(
        error.contains("1 MiB") && error.contains("serde_bytes"),
        "{error}"
    );
}

#[test]
fn an_exact_digest_ignores_a_new_field_that_is_none_and_the_order_of_a_set() {
    stored! {
        struct Older { id: u64 }
        enum Payment { Card { id: u64, coupon: Option<u8> } }
        enum OlderPayment { Card { id: u64 } }
    }
    let older = exact_digest(&[Older { id: 7 }]);
    assert_eq!(exact_digest(&[receipt(None)]), older);
    assert_ne!(exact_digest(&[receipt(Some(""))]), older);
    assert_eq!(
        exact_digest(&Payment::Card {
            id: 7,
            coupon: None
        }),
        exact_digest(&OlderPayment::Card { id: 7 })
    );
    let set = || HashSet::<u32>::from_iter(0..50);
    assert_eq!(exact_digest(&(set(),)), exact_digest(&(set(),)));
    assert_ne!(exact_digest(&vec![1, 2]), exact_digest(&vec![2, 1]));
}

#[test]
fn an_exact_digest_tells_a_null_that_was_meant_from_none() {
    /// As `serde_with::rust::double_option` has it.
    #[derive(Serialize)]
    struct Patch {
        #[serde(skip_serializing_if = "Option::is_none", serialize_with = "inner")]
        note: Option<Option<u8>>,
    }
    fn inner<S: Serializer>(note: &Option<Option<u8>>, out: S) -> Result<S::Ok, S::Error> {
        note.flatten().serialize(out)
    }
    let nothings = [None, Some(None), Some(Some(None::<u8>))].map(|it| exact_digest(&it));
    assert_eq!(HashSet::from(nothings).len(), 3);
    let patch = |note| exact_digest(&Patch { note });
    assert_ne!(patch(Some(None)), patch(None));
    let cleared = Entries(vec![("note", None::<u8>)]);
    assert_ne!(
        exact_digest(&cleared),
        exact_digest(&Entries::<u8, u8>(Vec::new()))
    );
}

#[test]
fn a_changed_type_is_noticed() {
    stored! {
        struct Renamed { id: u64, remark: Option<String> }
        struct Shorter { id: u64 }
        struct Longer { id: u64, note: Option<String>, total: u64 }
        struct Retyped { id: String, note: Option<String> }
        enum Bare { Text }
    }
    assert_noticed::<Renamed>(receipt(Some("a")));
    assert_noticed::<Shorter>(receipt(Some("a")));
    assert_noticed::<Vec<Shorter>>([receipt(Some("a"))]);
    assert_noticed::<Longer>(receipt(None));
    assert_noticed::<Retyped>(receipt(None));
    assert_noticed::<Receipt>((7, "a"));
    assert_noticed::<Bare>(Shape::Text("a".into()));
    assert_noticed::<((u8, u8), u8)>(((1, 2, 3), 4));
    assert_noticed::<HashSet<u8>>([1, 1]);
    assert_noticed::<f32>(0.1_f64);
    assert_noticed::<u8>(256);
    assert_noticed::<u64>(-1);
    assert_noticed::<u64>(1.0);
}

#[test]
fn a_change_that_loses_nothing_is_read() {
    stored! {
        struct Grown { extra: Option<u8>, note: Option<String>, id: u128, #[serde(default)] fee: u8 }
    }
    let grown: Grown = read_as(&receipt(Some("a"))).unwrap();
    assert_eq!((grown.id, grown.extra, grown.fee), (7, None, 0));
    assert_eq!(grown.note.unwrap(), "a");
    let older = Entries(vec![("id", Some(7)), ("gone", None)]);
    assert_eq!(read_as(&older), Ok(receipt(None)));
}

#[test]
fn a_digest_tells_sequences_and_their_parts_apart() {
    assert_ne!(digest(&[1, 2]), digest(&[2, 1]));
    assert_ne!(digest(&("a:b", "c")), digest(&("a", "b:c")));
    assert_ne!(digest(&("ab", "")), digest(&("a", "b")));
    assert_ne!(digest("1"), digest(&1));
}

#[test]
fn deep_or_boastful_input_is_refused() {
    let deep = [vec![CBOR], vec![0x81; 100_000], vec![0]].concat();
    assert!(decode::<Value>(&deep).is_err());
    assert!(decode::<Value>(&[vec![JSON], vec![b'['; 100_000]].concat()).is_err());
    for kind in [0x5b, 0x7b, 0x9b, 0xbb] {
        assert!(decode::<Value>(&[CBOR, kind, 0x7f, 0, 0, 0, 0, 0, 0, 0]).is_err());
    }
}

#[test]
fn no_error_quotes_a_value() {
    struct Talkative;
    impl Serialize for Talkative {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("4242"))
        }
    }
    for error in [
        encode::<u8>(&Talkative).unwrap_err(),
        exact_digest(&Talkative).unwrap_err(),
        digest(&Talkative).unwrap_err(),
        read_as::<Shape>(&"4242").unwrap_err(),
        read_as::<String>(&4242).unwrap_err(),
        read_as::<u8>(&4242).unwrap_err(),
    ] {
        assert!(error.contains('`') && !error.contains("4242"), "{error}");
    }
}
