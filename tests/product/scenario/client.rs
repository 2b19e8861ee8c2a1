use std::{fmt::Debug, panic::Location, time::Duration};

use evershard::client::{CallOutcome, Client, Event, Name, Point, View, WorldEvent, WorldId};
use tokio::time::{Instant, sleep};

use super::protos::{Journal, Note};
use crate::game::protos::{Gave, Give, Mine, Wallet};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until `probe` gives `expected`.
#[track_caller]
pub fn eventually<T: PartialEq<E> + Debug, E: Debug>(
    mut probe: impl AsyncFnMut() -> T,
    expected: E,
) -> impl Future<Output = ()> {
    let (caller, start) = (Location::caller(), Instant::now());
    async move {
        loop {
            let found = probe().await;
            if found == expected {
                return;
            }
            let is_early = start.elapsed() < TIMEOUT;
            assert!(is_early, "{caller}: still {found:?}, and not {expected:?}");
            sleep(Duration::from_millis(10)).await;
        }
    }
}

/// What tests keep asking of a client.
pub trait ClientExt {
    fn world(&self) -> WorldId;
    fn map(&self) -> String;
    /// A component of its own character.
    fn own<C: prost::Name + Default>(&self) -> Option<C>;
    /// Where the server says that its character is.
    fn position(&self) -> Option<Point>;
    fn credits(&self) -> Option<u64>;
    fn journal(&self) -> Vec<u32>;
    /// The characters in view, sorted.
    fn names(&self) -> Vec<String>;
    fn mines(&self) -> usize;
    /// The events that have not been read yet.
    fn take_events(&self) -> impl Iterator<Item = Event>;
    /// Takes the events so far, and says whether one was a `Gave`.
    fn was_told_of_a_payment(&self) -> bool;
    /// Takes events until a view starts anew, as it does after a teleport or a takeover.
    async fn fresh_view(&self);
    /// Pays, and returns at once.
    fn start_giving(&self, to: &str, credits: u64);
    /// Takes the events so far, and counts the fresh views among them.
    fn take_views(&self) -> usize;
    /// Walks, and returns on arrival.
    async fn walk_to(&self, x: f32, z: f32);
    /// Pays, and returns once that is saved.
    async fn give(&self, to: &str, credits: u64);
    /// Adds to the journal, and returns once the world has done so.
    async fn note(&self, entry: u32);
    /// Returns once the client has heard of that much more of its world's time.
    async fn play_for(&self, time: Duration);
}

impl ClientExt for Client {
    fn world(&self) -> WorldId {
        self.view(View::world)
    }

    fn map(&self) -> String {
        self.view(|view| view.map().to_owned())
    }

    fn own<C: prost::Name + Default>(&self) -> Option<C> {
        self.view(|view| view.me()?.get())
    }

    fn position(&self) -> Option<Point> {
        self.view(|view| Some(view.me()?.pose()?.point()))
    }

    fn credits(&self) -> Option<u64> {
        self.own().map(|Wallet { credits }| credits)
    }

    fn journal(&self) -> Vec<u32> {
        self.own::<Journal>().unwrap_or_default().entries
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.view(|view| view.all().map(|(_, Name { name })| name).collect());
        names.sort();
        names
    }

    fn mines(&self) -> usize {
        self.view(|view| view.count::<Mine>())
    }

    fn take_events(&self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.try_event())
    }

    fn was_told_of_a_payment(&self) -> bool {
        self.take_events().any(|it| it.rpc::<Gave>().is_some())
    }

    async fn fresh_view(&self) {
        eventually(async || self.take_events().any(|it| is_entry(&it)), true).await;
    }

    fn start_giving(&self, to: &str, credits: u64) {
        let to = to.to_owned();
        self.call(&Give { to, credits }).unwrap();
    }

    fn take_views(&self) -> usize {
        self.take_events().filter(is_entry).count()
    }

    async fn walk_to(&self, x: f32, z: f32) {
        self.move_to(Point::new(x, z)).unwrap();
        eventually(async || self.position(), Some(Point::new(x, z))).await;
    }

    async fn give(&self, to: &str, credits: u64) {
        self.start_giving(to, credits);
        assert_eq!(self.next_rpc::<Gave>().await.unwrap().credits, credits);
    }

    async fn note(&self, entry: u32) {
        let call = self.call(&Note { entry }).unwrap();
        assert_eq!(self.outcome(call).await, Ok(CallOutcome::Applied));
    }

    async fn play_for(&self, time: Duration) {
        let ticks = |view: &View| (time.as_secs_f64() * f64::from(view.tick_hz())) as u64;
        let end = self.view(|view| view.tick() + ticks(view));
        self.wait_until(|view| view.tick() >= end).await.unwrap();
    }
}

fn is_entry(event: &Event) -> bool {
    matches!(event, Event::World(WorldEvent::Entered { .. }))
}
