//! `#[track_caller]` on a `blocking` function, whose body then runs in no closure.

#![deny(warnings)]

use std::error::Error;
use std::panic::Location;

use redlock_runtime::{Client, ErrorKind, LockError, redis_lock};

use crate::support::{assert_held, is_held, kind, on_redis};

#[track_caller]
fn line_that_a_panic_would_name() -> u32 {
    Location::caller().line()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_body_sees_the_callers_location() {
    #[track_caller]
    #[redis_lock("k", blocking)]
    fn above() -> u32 {
        assert_held("k");
        tracing::debug!(seen = ?1, "hello");
        Location::caller().line()
    }
    struct Service;
    impl Service {
        #[redis_lock("k:<id?>", blocking)]
        #[track_caller]
        fn below(&self, id: Option<u8>) -> impl Into<u32> {
            line_that_a_panic_would_name()
        }
    }
    on_redis(async |_, _| {
        assert_eq!(above(), line!());
        assert_eq!(Service.below(Some(1)).into(), line!());
        assert_eq!(Service.below(None).into(), line!());
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_way_out_leads_to_the_release_and_its_marker() {
    #[track_caller]
    #[redis_lock("k:<text>", blocking, once = "1m")]
    fn parse(text: &str) -> Result<u8, Box<dyn Error>> {
        let digits = |text: &str| -> Option<usize> { Some(text.find(' ')? + 1) };
        fn own_return() -> bool {
            return_early().is_none()
        }
        fn return_early() -> Option<()> {
            None?
        }
        for _ in 0..1 {
            if digits(text).is_some() && own_return() {
                return Ok(0);
            }
        }
        Ok(text.parse::<u8>()?.pow(2))
    }
    #[track_caller]
    #[redis_lock("k", blocking, allow(reentry))]
    fn nested(text: &str) -> Option<char> {
        let first = text.chars().next()?;
        Some(nested(&text[1..]).unwrap_or(first))
    }
    on_redis(async |_, _| {
        assert_eq!(parse("3").unwrap(), 9);
        assert_eq!(parse("a b").unwrap(), 0);
        assert!(parse("x").is_err());
        assert_eq!(["k:3", "k:a b", "k:x"].map(is_held), [true, true, false]);
        assert_eq!(nested("abc"), Some('c'));
        assert!(!is_held("k"));
    })
    .await;
}

#[test]
fn a_return_that_a_macro_hides_still_meets_lost_and_once() {
    macro_rules! leave {
        ($value:expr) => {
            return $value
        };
    }
    fn is_true() -> bool {
        true
    }
    #[track_caller]
    #[redis_lock("k", blocking, once = "1m", client = client)]
    fn in_sight(client: &Client) -> Result<u8, LockError> {
        if is_true() {
            return Ok(1);
        }
        Ok(2)
    }
    #[track_caller]
    #[redis_lock("k", blocking, once = "1m", client = client)]
    fn made_by_a_macro(client: &Client) -> Result<u8, LockError> {
        leave!(Ok(1));
    }
    #[track_caller]
    #[redis_lock("k", blocking, once = "1m", client = client)]
    fn inside_a_macro(client: &Client) -> Result<u8, LockError> {
        assert_eq!(2, if is_true() { return Ok(1) } else { 2 });
        Ok(2)
    }
    for work in [in_sight, made_by_a_macro, inside_a_macro] {
        let client = Client::builder("memory://").connect_lazy().unwrap();
        client.simulate("k", ErrorKind::Lost);
        assert_eq!(kind(work(&client)), ErrorKind::Lost);
        assert_eq!(work(&client).unwrap(), 1);
        assert_eq!(kind(work(&client)), ErrorKind::AlreadyDone);
    }
}
