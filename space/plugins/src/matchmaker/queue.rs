//! The actor of one queue.

use std::{collections::BTreeMap, time::Duration};

use evershard_kernel::actor::ActorState;
use evershard_protocol::proto::{
    social::queue_status::Stage,
    social_state::{self as state, TicketId, TicketRequest, TicketState, ticket_request::Action},
};

use super::{
    pairing::{Candidate, pair},
    rules::Queues,
};
use crate::{
    base::{
        actors::ThisActor,
        mail::{Letter, Mail, MailAppExt},
    },
    prelude::*,
};

const MAX_TICKETS: usize = 20_000;
const PASS_INTERVAL: Duration = Duration::from_secs(1);
/// Each gets a letter, and one commit takes only so many.
const MAX_PLAYERS_PER_PASS: u32 = 2000;
const CONFIRM_TIMEOUT: Duration = Duration::from_secs(15);
const TRAVEL_TIMEOUT: Duration = Duration::from_secs(45);
const MAX_WAIT_MINUTES: u64 = 30;
/// A queue whose space has died is loaded again within this, even if nobody writes to it.
const WAKE_INTERVAL_MILLIS: u64 = 3000;
/// A commit that takes this long means that the store is away, and players' answers with it.
const STORE_SILENCE: Duration = Duration::from_secs(2);

descriptors::wrap_message! {
    #[derive(Component)]
    #[require(StepBegan)]
    struct Ticket(state::Ticket);
}

descriptors::wrap_message! {
    #[derive(Component)]
    struct Lineup(state::Lineup);
}

/// It is not saved, so that time in which the queue was down counts against nobody.
#[derive(Component, Default)]
struct StepBegan {
    step: u32,
    at: u64,
}

/// It is not saved either, and is made again at a load.
#[derive(Resource, Default)]
struct Index(BTreeMap<TicketId, Entity>);

impl Ticket {
    fn id(&self) -> TicketId {
        self.state.as_ref().and_then(|it| it.id).unwrap_or_default()
    }

    fn step(&self) -> u32 {
        self.state.as_ref().map_or(0, |it| it.step)
    }

    fn stage(&self) -> Stage {
        (self.state.as_ref())
            .and_then(|it| it.stage.try_into().ok())
            .unwrap_or_default()
    }

    fn is_confirmed(&self) -> bool {
        self.players.iter().all(|it| it.confirmed == self.step())
    }

    fn go_to(&mut self, stage: Stage, problem: &str) -> &mut TicketState {
        let state = self.0.state.get_or_insert_default();
        (state.step, state.stage, state.problem) = (state.step + 1, stage.into(), problem.into());
        if matches!(stage, Stage::Idle | Stage::Waiting) {
            (state.code, state.team) = (String::new(), 0);
        }
        state
    }
}

pub(super) struct QueuePlugin(pub Queues);

impl Plugin for QueuePlugin {
    fn build(&self, app: &mut App) {
        let steps = (
            enter,
            index,
            hear_players,
            advance_tickets,
            advance_matches,
            pass,
            tell,
        );
        app.insert_resource(self.0.clone())
            .init_resource::<Index>()
            .persist::<Ticket>("evershard.ticket")
            .persist::<Lineup>("evershard.lineup")
            .accept_letters::<TicketRequest>()
            .add_systems(Update, (steps.chain(), stay_awake).chain());
    }
}

fn enter(
    mut letters: MessageReader<Letter<TicketRequest>>,
    (index, clock): (Res<Index>, WallClock),
    mut commands: Commands,
) {
    let mut count = index.0.len();
    for letter in letters.read() {
        if let Some(Action::Enter(ticket)) = &letter.action {
            let entered_at = clock.now().unix_millis();
            let mut ticket = Ticket(state::Ticket {
                entered_at,
                ..ticket.clone()
            });
            count += 1;
            if count > MAX_TICKETS {
                ticket.go_to(Stage::Idle, "the queue is full");
            }
            commands.spawn(ticket);
        }
    }
}

fn index(new: Query<(Entity, &Ticket), Added<Ticket>>, mut index: ResMut<Index>) {
    index
        .0
        .extend(new.iter().map(|(entity, ticket)| (ticket.id(), entity)));
}

fn hear_players(
    mut letters: MessageReader<Letter<TicketRequest>>,
    index: Res<Index>,
    mut tickets: Query<&mut Ticket>,
) {
    for letter in letters.read() {
        let entity = letter.id.and_then(|id| index.0.get(&id));
        let Some(mut ticket) = entity.and_then(|&it| tickets.get_mut(it).ok()) else {
            continue;
        };
        let (stage, step) = (ticket.stage(), ticket.step());
        match &letter.action {
            _ if matches!(stage, Stage::Idle | Stage::Playing) => {}
            Some(Action::Cancel(why)) => _ = ticket.go_to(Stage::Idle, why),
            Some(Action::Confirm(confirm)) if confirm.step == step => {
                for player in ticket
                    .0
                    .players
                    .iter_mut()
                    .filter(|it| it.character == letter.character)
                {
                    player.confirmed = step;
                    if stage == Stage::Gathering {
                        player.rating = confirm.rating;
                    }
                }
            }
            _ => {}
        }
    }
}

/// Ends the tickets that are overdue, and lets the parties that have gathered wait.
fn advance_tickets(
    (info, saving): (Res<WorldInfo>, Res<SaveSchedule>),
    mut last_saved_at: Local<u64>,
    mut tickets: Query<(&mut Ticket, &mut StepBegan)>,
) {
    let now = info.clock.peek();
    let since = |time| Duration::from_millis(now.saturating_sub(time));
    let is_store_away = saving.in_flight && since(*last_saved_at) > STORE_SILENCE;
    if !saving.in_flight {
        *last_saved_at = now;
    }
    for (mut ticket, mut began) in &mut tickets {
        if began.step != ticket.step() || is_store_away {
            *began = StepBegan {
                step: ticket.step(),
                at: now,
            };
        }
        let (stage, problem) = match (ticket.stage(), ticket.is_confirmed()) {
            (Stage::Gathering, true) => (Stage::Waiting, ""),
            (Stage::Gathering | Stage::Found, false) if since(began.at) > CONFIRM_TIMEOUT => {
                (Stage::Idle, "you or a member of your party did not answer")
            }
            (Stage::Travelling, false) if since(began.at) > TRAVEL_TIMEOUT => {
                (Stage::Idle, "you or a member of your party did not arrive")
            }
            (Stage::Waiting, _)
                if since(ticket.entered_at) > Duration::from_mins(MAX_WAIT_MINUTES) =>
            {
                (Stage::Idle, "no match was found")
            }
            _ => continue,
        };
        ticket.go_to(stage, problem);
    }
}

fn advance_matches(
    (lineups, index): (Query<(Entity, &Lineup)>, Res<Index>),
    mut tickets: Query<&mut Ticket>,
    mut commands: Commands,
) {
    for (entity, lineup) in &lineups {
        let members = lineup
            .tickets
            .iter()
            .filter_map(|id| index.0.get(id).copied());
        let members = Vec::from_iter(
            members.filter(|&it| tickets.get(it).is_ok_and(|it| it.stage() != Stage::Idle)),
        );
        let all = || members.iter().flat_map(|&it| tickets.get(it));
        let (stage, problem) = match all().next().map(Ticket::stage) {
            _ if members.len() < lineup.tickets.len() => {
                (Stage::Waiting, "another player dropped out")
            }
            _ if !all().all(Ticket::is_confirmed) => continue,
            Some(Stage::Found) => (Stage::Travelling, ""),
            _ => (Stage::Playing, ""),
        };
        for member in members {
            _ = tickets
                .get_mut(member)
                .map(|mut it| _ = it.go_to(stage, problem));
        }
        if stage != Stage::Travelling {
            commands.entity(entity).despawn();
        }
    }
}

fn pass(
    (info, queues, actor): (Res<WorldInfo>, Res<Queues>, ThisActor),
    mut next_pass: Local<u64>,
    mut tickets: Query<(Entity, &mut Ticket)>,
    mut commands: Commands,
) {
    let now = info.clock.peek();
    let Some(queue) = queues.get(actor.key()).ok().filter(|_| now >= *next_pass) else {
        return;
    };
    *next_pass = (now + 1).next_multiple_of(PASS_INTERVAL.as_millis() as u64);
    let waiting = tickets
        .iter()
        .filter(|(_, ticket)| ticket.stage() == Stage::Waiting);
    let waiting = waiting.filter_map(|(entity, ticket)| {
        let ratings = ticket.players.iter().map(|it| i64::from(it.rating));
        let candidate = Candidate {
            players: ticket.players.len() as u32,
            rating: ratings
                .sum::<i64>()
                .checked_div(ticket.players.len() as i64)?,
            window: queue
                .window_after(Duration::from_millis(now.saturating_sub(ticket.entered_at))),
            entered_at: ticket.entered_at,
            properties: &ticket.state.as_ref()?.properties,
        };
        Some((entity, candidate))
    });
    let (entities, candidates): (Vec<_>, Vec<_>) = waiting.unzip();
    let most = (MAX_PLAYERS_PER_PASS / queue.players()) as usize;
    for pairing in Vec::from_iter(pair(&candidates, queue.teams, queue.team_size).take(most)) {
        let mut lineup = state::Lineup::default();
        for (index, team) in pairing {
            let Ok((_, mut ticket)) = tickets.get_mut(entities[index]) else {
                continue;
            };
            if lineup.code.is_empty() {
                lineup.code = match_code(ticket.id(), ticket.step());
            }
            lineup.tickets.push(ticket.id());
            let state = ticket.go_to(Stage::Found, "");
            (state.code, state.team) = (lineup.code.clone(), team);
        }
        commands.spawn(Lineup(lineup));
    }
}

/// What the codes of the matchmaker's matches begin with. No player can type such a code.
pub(super) const CODE_PREFIX: &str = "queue:";

fn match_code(TicketId { leader, serial }: TicketId, step: u32) -> String {
    format!("{CODE_PREFIX}{leader}-{serial}-{step}")
}

/// What finds no room in this commit is told in a later one. A player ignores a step that it knows.
fn tell(
    mut tickets: Query<(Entity, &mut Ticket)>,
    mut index: ResMut<Index>,
    mut mail: Mail,
    mut commands: Commands,
) {
    for (entity, mut ticket) in tickets.iter_mut().filter(|(_, it)| it.told < it.step()) {
        let state = ticket.state.clone().unwrap_or_default();
        // From the server, so that it fits a full mailbox.
        let send = |player: &state::ticket::Player| {
            mail.send_from_server(CharacterId(player.character), state.clone())
        };
        if ticket.players.iter().try_for_each(send).is_err() {
            return;
        }
        ticket.0.told = state.step;
        if matches!(ticket.stage(), Stage::Idle | Stage::Playing) {
            index.0.remove(&ticket.id());
            commands.entity(entity).despawn();
        }
    }
}

fn stay_awake(index: Res<Index>, info: Res<WorldInfo>, mut actor: ResMut<ActorState>) {
    if !index.0.is_empty() {
        let soon = info.clock.peek() + 1;
        actor.stay_awake_for(soon.next_multiple_of(PASS_INTERVAL.as_millis() as u64));
        actor.wake_at(soon.next_multiple_of(WAKE_INTERVAL_MILLIS));
    }
}
