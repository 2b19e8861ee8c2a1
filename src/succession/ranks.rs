//! A host's successors: what each has been sent and has applied, and who is next. It does no I/O
//! and reads no clock.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use tokio::{sync::mpsc, time::Instant};
use tracing::{info, warn};

use super::{
    messages::{Entry, Peer},
    stream::{EncodedEntry, MAX_BACKLOG_BYTES},
};

pub const MAX_SUCCESSORS: usize = 8;
/// A successor that is this far behind is asked whether it has begun to host, and is not ranked.
const SUSPECT_LAG: Duration = Duration::from_millis(500);
/// At this it loses its rank, so that durable messages wait no longer.
const MAX_RANKED_LAG: Duration = Duration::from_secs(1);
/// At this it loses its connection.
const MAX_LAG: Duration = Duration::from_secs(60);
/// How long one that was slow stays out of the ranks.
const RERANK_DELAY: Duration = Duration::from_secs(10);
/// How much longer the last host's successors have, to find this one and to load its copy.
const ARRIVAL_TIME: Duration = Duration::from_secs(1);
/// How long a peer that fell silent is looked for, in case it plays on across a split.
const SEARCH_TIME: Duration = Duration::from_secs(60 * 60);
const MAX_MISSING: usize = 32;

pub struct Ranks {
    /// That of the last entry.
    position: u64,
    /// The ranked ones are in the order of their ranks.
    members: Vec<Member>,
    /// Peers that may host without this one, and since when.
    missing: BTreeMap<u64, (Peer, Instant)>,
    links_opened: u64,
}

struct Member {
    peer: Peer,
    is_ranked: bool,
    rankable_from: Instant,
    link: LinkState,
    applied: u64,
    /// The position, the time and the size of each later entry.
    unapplied: VecDeque<(u64, Instant, usize)>,
}

enum LinkState {
    /// It followed the last host, and has not come yet.
    Awaited,
    Open(LinkId, mpsc::UnboundedSender<EncodedEntry>),
    Lost,
}

/// One connection of one successor.
#[derive(Clone, Copy, PartialEq)]
pub struct LinkId(u64);

impl Member {
    fn new(peer: Peer, now: Instant) -> Self {
        Self {
            peer,
            is_ranked: false,
            rankable_from: now,
            link: LinkState::Awaited,
            applied: 0,
            unapplied: VecDeque::new(),
        }
    }

    fn lag(&self, now: Instant) -> Duration {
        let oldest = self.unapplied.front();
        oldest.map_or(Duration::ZERO, |it| now.saturating_duration_since(it.1))
    }

    fn send(&mut self, now: Instant, position: u64, entry: EncodedEntry) {
        self.unapplied.push_back((position, now, entry.bytes.len()));
        if let LinkState::Open(_, queue) = &self.link {
            let _ = queue.send(entry);
        }
    }

    fn has(&self, link: LinkId) -> bool {
        matches!(self.link, LinkState::Open(own, _) if own == link)
    }
}

impl Ranks {
    /// The `awaited` keep their ranks, so nothing is confirmed before they have this host's copy.
    pub fn new(now: Instant, position: u64, awaited: Vec<Peer>) -> Self {
        let member = |peer| Member {
            is_ranked: true,
            unapplied: [(position, now + ARRIVAL_TIME, 0)].into(),
            ..Member::new(peer, now)
        };
        Self {
            position,
            members: awaited.into_iter().map(member).collect(),
            missing: BTreeMap::new(),
            links_opened: 0,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The last position that the first in rank has, or with nobody ranked, the last of all.
    pub fn confirmed(&self) -> u64 {
        let first = self.members.iter().find(|member| member.is_ranked);
        first.map_or(self.position, |member| member.applied)
    }

    pub fn ranked(&self) -> Vec<Peer> {
        self.peers(|member| member.is_ranked)
    }

    /// The ranked ones that are late, or have no connection.
    pub fn suspects(&self, now: Instant) -> Vec<Peer> {
        let is_open = |member: &Member| matches!(member.link, LinkState::Open(..));
        self.peers(|member| {
            member.is_ranked && (!is_open(member) || member.lag(now) >= SUSPECT_LAG)
        })
    }

    pub fn missing(&self) -> Vec<Peer> {
        self.missing.values().map(|it| it.0.clone()).collect()
    }

    /// Whether a successor that is connected has yet to apply something.
    pub fn is_sending(&self) -> bool {
        let is_behind =
            |it: &Member| matches!(it.link, LinkState::Open(..)) && !it.unapplied.is_empty();
        self.members.iter().any(is_behind)
    }

    pub fn contains(&self, id: u64) -> bool {
        self.members.iter().any(|member| member.peer.id == id)
    }

    pub fn has_room_for(&self, id: u64) -> bool {
        self.contains(id) || self.members.len() < MAX_SUCCESSORS
    }

    /// Gives an entry the next position, which it returns, and sends it to all.
    pub fn append(&mut self, now: Instant, mut entry: Entry) -> u64 {
        self.position += 1;
        entry.position = self.position;
        if !self.members.is_empty() {
            let entry = EncodedEntry::from(entry);
            (self.members.iter_mut())
                .for_each(|member| member.send(now, self.position, entry.clone()));
        }
        self.position
    }

    /// Starts a successor's stream with `snapshot`, which is of the store as it is now. The receiver
    /// has the encoded entries, and ends when the connection is to end.
    pub fn open(
        &mut self,
        now: Instant,
        peer: Peer,
        mut snapshot: Entry,
    ) -> (LinkId, mpsc::UnboundedReceiver<EncodedEntry>) {
        let index = self
            .members
            .iter()
            .position(|member| member.peer.id == peer.id);
        let member = match index {
            Some(index) => &mut self.members[index],
            None => self.members.push_mut(Member::new(peer.clone(), now)),
        };
        self.links_opened += 1;
        let (link, (queue, entries)) = (LinkId(self.links_opened), mpsc::unbounded_channel());
        (member.peer, member.link) = (peer, LinkState::Open(link, queue));
        snapshot.position = self.position;
        member.send(now, self.position, snapshot.into());
        (link, entries)
    }

    /// A successor has applied the entries up to `position`. One that has caught up ranks last.
    pub fn acknowledge(&mut self, now: Instant, link: LinkId, position: u64) {
        let Some(index) = self.members.iter().position(|member| member.has(link)) else {
            return;
        };
        let member = &mut self.members[index];
        if !(member.applied + 1..=self.position).contains(&position) {
            return;
        }
        member.applied = position;
        member.unapplied.retain(|entry| entry.0 > position);
        if !member.is_ranked && now >= member.rankable_from && member.lag(now) < SUSPECT_LAG {
            info!(address = member.peer.port.address, "a successor is ranked");
            member.is_ranked = true;
            self.missing.remove(&member.peer.id);
            self.members[index..].rotate_left(1);
        }
    }

    /// A successor's game gateway has other certificates.
    pub fn renew(&mut self, link: LinkId, hashes: Vec<Bytes>) {
        if let Some(member) = self.members.iter_mut().find(|member| member.has(link)) {
            member.peer.game.certificate_hashes = hashes;
        }
    }

    /// A connection has ended. A ranked successor keeps its rank until [`Self::unrank_if_late`].
    pub fn close(&mut self, link: LinkId) {
        if let Some(member) = self.members.iter_mut().find(|member| member.has(link)) {
            member.link = LinkState::Lost;
        }
    }

    /// Ends every connection, so that each successor fetches a new copy.
    pub fn close_all(&mut self) {
        (self.members.iter_mut()).for_each(|member| member.link = LinkState::Lost);
    }

    /// A peer has said that it leaves, or its process has ended.
    pub fn forget(&mut self, id: u64) {
        for member in self.members.extract_if(.., |member| member.peer.id == id) {
            info!(address = member.peer.port.address, "a successor has left");
        }
        self.missing.remove(&id);
    }

    pub fn look_for(&mut self, now: Instant, peer: Peer) {
        if self.missing.len() < MAX_MISSING {
            self.missing.entry(peer.id).or_insert((peer, now));
        }
    }

    /// Takes the rank from a suspect that is still late. Call it only after asking that one, which
    /// may have begun to host.
    pub fn unrank_if_late(&mut self, now: Instant, id: u64) {
        let is_late =
            |it: &Member| matches!(it.link, LinkState::Lost) || it.lag(now) >= MAX_RANKED_LAG;
        let mut ranked = self.members.iter_mut().filter(|member| member.is_ranked);
        let Some(member) = ranked.find(|member| member.peer.id == id && is_late(member)) else {
            return;
        };
        let peer = member.peer.clone();
        warn!(
            address = peer.port.address,
            "a successor is slow or cut off, and loses its rank"
        );
        member.is_ranked = false;
        // One that has applied nothing yet has only taken long over its copy.
        if member.applied > 0 {
            member.rankable_from = now + RERANK_DELAY;
        }
        self.look_for(now, peer);
    }

    /// Lets go of the unranked that are gone or hopelessly behind, and of those missing for long.
    pub fn prune(&mut self, now: Instant) {
        self.members.retain(|member| {
            let backlog: usize = member.unapplied.iter().map(|entry| entry.2).sum();
            let is_following = matches!(member.link, LinkState::Open(..))
                && member.lag(now) < MAX_LAG
                && backlog <= MAX_BACKLOG_BYTES;
            member.is_ranked || is_following
        });
        (self.missing).retain(|_, (_, since)| now < *since + SEARCH_TIME);
    }

    fn peers(&self, is_chosen: impl Fn(&Member) -> bool) -> Vec<Peer> {
        let chosen = self.members.iter().filter(|member| is_chosen(member));
        chosen.map(|member| member.peer.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join(ranks: &mut Ranks, now: Instant, id: u64) -> LinkId {
        let peer = Peer {
            id,
            ..Peer::default()
        };
        ranks.open(now, peer, Entry::default()).0
    }

    fn ids(peers: Vec<Peer>) -> Vec<u64> {
        peers.iter().map(|peer| peer.id).collect()
    }

    #[test]
    fn only_the_first_in_rank_confirms_and_a_slow_one_goes_to_the_end() {
        let start = Instant::now();
        let mut ranks = Ranks::new(start, 1, Vec::new());
        let [first, second] = [1, 2].map(|id| join(&mut ranks, start, id));
        assert_eq!(ranks.append(start, Entry::default()), 2);
        assert_eq!(ranks.confirmed(), 2, "nobody is ranked yet");
        ranks.acknowledge(start, first, 1);
        ranks.acknowledge(start, second, 2);
        ranks.acknowledge(start, first, 99);
        assert_eq!((ids(ranks.ranked()), ranks.confirmed()), (vec![1, 2], 1));

        assert_eq!(ids(ranks.suspects(start + SUSPECT_LAG)), [1]);
        ranks.unrank_if_late(start + SUSPECT_LAG, 1);
        assert_eq!(ranks.confirmed(), 1);
        let late = start + MAX_RANKED_LAG;
        ranks.unrank_if_late(late, 1);
        ranks.acknowledge(late, first, 2);
        assert_eq!((ids(ranks.ranked()), ranks.confirmed()), (vec![2], 2));
        assert_eq!(ids(ranks.missing()), [1]);

        let position = ranks.append(late + RERANK_DELAY, Entry::default());
        ranks.acknowledge(late + RERANK_DELAY, first, position);
        assert_eq!((ids(ranks.ranked()), ranks.missing()), (vec![2, 1], vec![]));
    }

    #[test]
    fn a_successor_that_applies_nothing_is_let_go() {
        let start = Instant::now();
        let mut ranks = Ranks::new(start, 1, Vec::new());
        join(&mut ranks, start, 1);
        ranks.prune(start + MAX_LAG / 2);
        assert!(ranks.contains(1));
        ranks.prune(start + MAX_LAG);
        assert!(!ranks.contains(1));
    }
}
