//! The process's diary of holds, and the task that visits each when it is due.
//!
//! The task runs on the background thread, so renewal goes on whatever the user's threads do. A
//! hold that ends before its first visit never wakes it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::clock::{Clock, Moment};
use super::{Engine, Hold};
use crate::base::{background, lock};

/// Timers stand still while the machine is suspended, so none is set for longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
/// Visits made before the task lets replies be read.
const BATCH: usize = 128;

static DIARY: Mutex<Diary> = Mutex::new(Diary {
    holds: BTreeMap::new(),
    serial: 0,
    alarm: Moment::NEVER,
});
static EARLIER_ALARM: Notify = Notify::const_new();

struct Diary {
    holds: BTreeMap<Appointment, Arc<Hold>>,
    serial: u64,
    /// When the task will look next. It stays set after the hold that set it has gone, so that a
    /// stream of short holds does not wake the task for each.
    alarm: Moment,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Appointment {
    due: Moment,
    serial: u64,
}

/// Replaces `appointment` by one at `due`.
pub(super) fn book(appointment: &mut Option<Appointment>, hold: &Arc<Hold>, due: Moment) {
    let mut diary = lock(&DIARY);
    diary.serial += 1;
    let booked = Appointment {
        due,
        serial: diary.serial,
    };
    if let Some(former) = appointment.replace(booked) {
        diary.holds.remove(&former);
    }
    diary.holds.insert(booked, hold.clone());
    if due < diary.alarm {
        diary.alarm = due;
        drop(diary);
        start();
        EARLIER_ALARM.notify_one();
    }
}

/// As [`book`], but never later than the appointment is now.
pub(super) fn advance(appointment: &mut Option<Appointment>, hold: &Arc<Hold>, due: Moment) {
    if appointment.is_none_or(|booked| due < booked.due) {
        book(appointment, hold, due);
    }
}

pub(super) fn cancel(appointment: &mut Option<Appointment>) {
    if let Some(booked) = appointment.take() {
        lock(&DIARY).holds.remove(&booked);
    }
}

/// The live holds of the engines that `wanted` picks.
pub(super) fn holds(wanted: impl Fn(&Engine) -> bool) -> Vec<Arc<Hold>> {
    lock(&DIARY)
        .holds
        .values()
        .filter(|hold| wanted(&hold.engine))
        .cloned()
        .collect()
}

fn start() {
    static STARTED: Once = Once::new();
    // A client does not connect unless the thread has started.
    if let Ok(background) = background::runtime() {
        STARTED.call_once(|| drop(background.spawn(keep())));
    }
}

async fn keep() {
    loop {
        let now = Clock::System.now();
        let (due, alarm) = take_due(now);
        due.iter().for_each(Hold::visit);
        drop(due);
        if alarm <= now {
            tokio::task::yield_now().await;
        } else if alarm == Moment::NEVER {
            EARLIER_ALARM.notified().await;
        } else {
            let _ = timeout((alarm - now).min(LONGEST_SLEEP), EARLIER_ALARM.notified()).await;
        }
    }
}

/// The holds stay in the diary until their visit books anew, so that [`holds`] always finds them.
fn take_due(now: Moment) -> (Vec<Arc<Hold>>, Moment) {
    let mut diary = lock(&DIARY);
    let due = diary
        .holds
        .iter()
        .take_while(|(booked, _)| booked.due <= now)
        .take(BATCH);
    let due: Vec<Arc<Hold>> = due.map(|(_, hold)| hold.clone()).collect();
    if diary.alarm <= now {
        diary.alarm = diary
            .holds
            .keys()
            .next()
            .map_or(Moment::NEVER, |first| first.due);
    }
    (due, diary.alarm)
}
