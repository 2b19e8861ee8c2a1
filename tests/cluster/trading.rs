//! Players who walk and pay each other, and the ledger that says what they must then own.

use std::{collections::BTreeSet, time::Duration};

use evershard_client::{CallOutcome, Client, Event, Point, View, WorldEvent, WorldId};
use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::harness::{keep_joining, soon};

const FIRST_CREDITS: i64 = 100;
/// Amounts differ, so that a payment which was lost cannot hide behind one of unknown outcome.
/// It is odd, so that each side pays each amount in turn.
const LARGEST_PAYMENT: i64 = 13;
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, prost::Message)]
struct Gave {
    #[prost(uint64, tag = "2")]
    credits: u64,
}

/// What the first of a pair owns. A payment to it is positive.
#[derive(Debug)]
struct Ledger {
    certain: i64,
    /// Sent, and neither acknowledged nor refused: each may have been made or not.
    doubtful: Vec<i64>,
}

impl Ledger {
    fn settle(&mut self, payment: i64, was_made: bool) {
        let index = self.doubtful.iter().position(|&sent| sent == payment);
        self.doubtful
            .remove(index.expect("a payment is answered once at most"));
        self.certain += if was_made { payment } else { 0 };
    }

    fn allow(&self, balance: i64) -> bool {
        let mut possible = BTreeSet::from([self.certain]);
        for payment in &self.doubtful {
            possible.extend(possible.clone().into_iter().map(|sum| sum + payment));
        }
        possible.contains(&balance)
    }
}

/// Two players who pay only each other. It panics if a connection ends for good.
pub struct Pair {
    pub names: [String; 2],
    pub clients: [Client; 2],
    ledger: Ledger,
    turn: i64,
}

impl Pair {
    /// Two new accounts, in the start map.
    pub async fn join(url: &str, name: &str) -> Self {
        let names = ["a", "b"].map(|side| format!("{name}{side}"));
        let (a, b) = tokio::join!(keep_joining(url, &names[0]), keep_joining(url, &names[1]));
        let ledger = Ledger {
            certain: FIRST_CREDITS,
            doubtful: Vec::new(),
        };
        Self {
            names,
            clients: [a, b],
            ledger,
            turn: 0,
        }
    }

    /// Asks until that side is in the map. The pair is a party.
    pub async fn bring(&self, side: usize, map: &str) {
        let client = &self.clients[side];
        soon(async {
            while client.view(|view| view.map() != map) {
                if let Err(error) = client.enter(map, &self.names[0]).await {
                    assert!(!client.is_closed(), "{:?}", client.closed().await);
                    eprintln!("{} asks for {map} again: {error}", self.names[side]);
                    sleep(PAUSE).await;
                }
            }
        })
        .await;
    }

    /// Sends the next payment, and does not wait for it.
    pub fn start_paying(&mut self) -> Sent {
        self.turn += 1;
        let (side, credits) = (self.turn as usize % 2, 1 + self.turn % LARGEST_PAYMENT);
        let give = json!({ "to": self.names[1 - side], "credits": credits });
        let call = self.clients[side].call_json("Give", &give);
        let call = call.unwrap_or_else(|error| panic!("{}: {error}", self.names[side]));
        self.ledger.doubtful.push(signed(side, credits));
        Sent {
            side,
            credits,
            call,
        }
    }

    /// One side pays. Returns whether that was acknowledged in time.
    pub async fn trade(&mut self) -> bool {
        let sent = self.start_paying();
        let receipt = timeout(RECEIPT_TIMEOUT, self.read_until_answered(sent)).await;
        receipt.unwrap_or(false)
    }

    async fn read_until_answered(&mut self, sent: Sent) -> bool {
        loop {
            match self.clients[sent.side].next_event().await {
                Some(Event::World(WorldEvent::Rpc { name, payload, .. }))
                    if name.ends_with(".Gave") =>
                {
                    let credits = <Gave as prost::Message>::decode(payload).unwrap().credits as i64;
                    self.ledger.settle(signed(sent.side, credits), true);
                    if credits == sent.credits {
                        return true;
                    }
                }
                Some(Event::World(WorldEvent::Outcome {
                    call,
                    outcome: CallOutcome::Refused(_),
                    ..
                })) if call == sent.call => {
                    self.ledger.settle(signed(sent.side, sent.credits), false);
                    return false;
                }
                end @ (None | Some(Event::Closed(_))) => {
                    panic!("{} was disconnected: {end:?}", self.names[sent.side])
                }
                Some(_) => {}
            }
        }
    }

    /// Walks to and fro beside the spawn, clear of the portals.
    fn walk(&self) {
        for client in &self.clients {
            let spawn = client.view(|view| if view.map() == "wreck" { 3.5 } else { 10.5 });
            let destination = Point::new(spawn + (self.turn % 3) as f32, spawn);
            client.move_to(destination).unwrap();
        }
    }

    /// Waits until both can pay, and checks their wallets against the ledger.
    pub async fn audit(&mut self, after: &str) {
        // Calls are applied in order, so after two in a row no older one is still on its way.
        soon(async { while !(self.trade().await && self.trade().await) {} }).await;
        let (first, second) = soon(async {
            loop {
                let (first, second) = (self.balance(0).await, self.balance(1).await);
                // Across a border they pay by letter, and the last may still be in the post.
                if first + second >= 2 * FIRST_CREDITS
                    || self.clients[0].view(|it| it.map() != "expanse")
                {
                    return (first, second);
                }
                sleep(PAUSE).await;
            }
        })
        .await;
        let (name, ledger) = (&self.names[0], &self.ledger);
        assert_eq!(first + second, 2 * FIRST_CREDITS, "{name}, after {after}");
        assert!(
            ledger.allow(first),
            "{name} has {first} after {after}: {ledger:?}"
        );
        self.ledger.certain = first;
        self.ledger.doubtful.clear();
    }

    /// A view may lag, but the refusal of too large a payment says what the wallet holds now.
    async fn balance(&self, side: usize) -> i64 {
        let give = json!({ "to": self.names[1 - side], "credits": 1_000_000 });
        let client = &self.clients[side];
        soon(async {
            loop {
                let call = client.call_json("Give", &give).unwrap();
                if let CallOutcome::Refused(why) = client.outcome(call).await.unwrap() {
                    return why.rsplit(' ').next().unwrap().parse().expect(&why);
                }
            }
        })
        .await
    }

    /// Waits until both are seen to move.
    async fn show_walking(&mut self) {
        let position = |client: &Client| client.view(|view| Some(view.me()?.pose()?.point()));
        for side in 0..2 {
            let before = position(&self.clients[side]);
            soon(async {
                while position(&self.clients[side]).is_none_or(|now| Some(now) == before) {
                    self.walk();
                    self.trade().await;
                }
            })
            .await;
        }
    }

    pub fn worlds(&self) -> [WorldId; 2] {
        (self.clients.each_ref()).map(|client| client.view(View::world))
    }
}

pub struct Sent {
    side: usize,
    credits: i64,
    call: evershard_client::CallId,
}

fn signed(payer: usize, credits: i64) -> i64 {
    if payer == 0 { -credits } else { credits }
}

/// What has just happened, and who waits for the audit.
type Audit = (String, oneshot::Sender<()>);

/// A pair in each map, which walk and trade in the background.
pub struct Market(Vec<(mpsc::Sender<Audit>, JoinHandle<Pair>)>);

impl Market {
    pub async fn open(url: &str) -> Self {
        let pairs = ["harbor", "belt", "wreck"].map(async |map| {
            let mut pair = Pair::join(url, map).await;
            tokio::join!(pair.bring(0, map), pair.bring(1, map));
            pair.audit("arriving").await;
            let (audits, asked) = mpsc::channel(1);
            (audits, tokio::spawn(keep_trading(pair, asked)))
        });
        Self(join_all(pairs).await)
    }

    /// Waits until everyone plays again, in the world that they began in and with their credits.
    pub async fn audit(&self, after: &str) {
        let audits = self.0.iter().map(async |(audits, _)| {
            let (done, audited) = oneshot::channel();
            let _ = audits.send((after.to_owned(), done)).await;
            assert!(audited.await.is_ok(), "a pair failed after {after}");
        });
        join_all(audits).await;
    }

    pub async fn close(self) -> Vec<Pair> {
        let tasks: Vec<_> = self.0.into_iter().map(|(_, task)| task).collect();
        let pairs = join_all(tasks).await.into_iter();
        pairs.map(Result::unwrap).collect()
    }
}

async fn keep_trading(mut pair: Pair, mut audits: mpsc::Receiver<Audit>) -> Pair {
    let home = pair.worlds();
    loop {
        pair.walk();
        pair.trade().await;
        match timeout(PAUSE, audits.recv()).await {
            Ok(Some((after, done))) => {
                pair.audit(&after).await;
                pair.show_walking().await;
                assert_eq!(pair.worlds(), home, "after {after}");
                let _ = done.send(());
            }
            Ok(None) => return pair,
            Err(_) => {}
        }
    }
}

#[test]
fn the_ledger_allows_only_what_the_doubtful_payments_explain() {
    let ledger = Ledger {
        certain: 100,
        doubtful: vec![5, -2],
    };
    let allowed: Vec<_> = (0..200).filter(|&balance| ledger.allow(balance)).collect();
    assert_eq!(allowed, [98, 100, 103, 105]);
}
