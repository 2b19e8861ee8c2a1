//! What a character does for its ticket. It follows from saved state, so a crash only repeats it.

use std::time::Duration;

use evershard_protocol::{
    proto::{
        placement::FindSeat,
        social::{self, queue_status::Stage},
        social_state::{
            HeldTicket, TicketState,
            ticket_request::{Action, Confirm},
        },
        store::{FindCharacter, MatchTerms, ReserveSeat, reserve_seat::Target},
    },
    services::match_code,
};

use super::{
    entering::{cancel, open_ticket, stage_of, write_to_queue},
    queue::CODE_PREFIX,
    rules::{Queue, Queues},
};
use crate::{
    base::{mail::Letter, social::*},
    prelude::*,
};

const TELEPORT_RETRY_DELAY: Duration = Duration::from_secs(3);

descriptors::wrap_message! {
    /// A character's ticket, as its client sees it. It has none until it has entered a queue.
    #[derive(Component)]
    pub struct QueueStatus(social::QueueStatus);
}

/// The tick before which the matchmaker does not teleport a character again.
#[derive(Component)]
#[component(storage = "SparseSet")]
struct NextTeleport(u64);

pub(super) fn read_notices(
    mut notices: MessageReader<Letter<TicketState>>,
    mut social: Social,
) -> Result {
    for notice in notices.read() {
        let (entity, news) = (notice.reader, TicketState::clone(notice));
        let relations = social.read(entity)?.1;
        let (last, open) = (
            relations.ticket.as_ref().and_then(|it| it.state.as_ref()),
            open_ticket(relations),
        );
        if last.is_some_and(|it| it.id == news.id) {
            if open.is_some_and(|it| it.step < news.step) {
                let Relations(relations) = social.change(entity)?;
                if stage_of(&news) == Stage::Playing {
                    relations.last_match.clone_from(&news.code);
                }
                relations.ticket.get_or_insert_default().state = Some(news);
            }
        } else if stage_of(&news) == Stage::Gathering && open.is_some() {
            let why = "a member of the party is in another queue".into();
            write_to_queue(&mut social, entity, &news, Action::Cancel(why))?;
        } else if stage_of(&news) == Stage::Gathering {
            social.change(entity)?.0.ticket = Some(HeldTicket {
                state: Some(news),
                ..HeldTicket::default()
            });
        }
    }
    Ok(())
}

enum Deed {
    Confirm(TicketState, i32),
    Cancel(String),
    /// To the match, which is opened if need be.
    Travel(FindSeat),
    /// Out of a match that did not start.
    GoBack(FindCharacter),
    /// It has left the match that it played.
    Finish,
}

pub(super) fn follow(
    mut params: ParamSet<(
        (&World, Query<(EntityRef, &Character, &Relations)>),
        (Social, Res<WorldInfo>),
    )>,
) -> Result {
    let (world, characters) = params.p0();
    let (info, queues) = (world.resource(), world.resource());
    let due = |(entity, character, relations): (EntityRef, _, _)| {
        Some((
            entity.id(),
            decide(entity, character, relations, info, queues)?,
        ))
    };
    let deeds = Vec::from_iter(characters.iter().filter_map(due));
    let (mut social, info) = params.p1();
    for (entity, deed) in deeds {
        if matches!(deed, Deed::Travel(_) | Deed::GoBack(_)) {
            let next = info.tick() + info.ticks_in(TELEPORT_RETRY_DELAY);
            social.commands.entity(entity).insert(NextTeleport(next));
        }
        match deed {
            Deed::Confirm(state, rating) => {
                let step = state.step;
                write_to_queue(
                    &mut social,
                    entity,
                    &state,
                    Action::Confirm(Confirm { step, rating }),
                )?;
                social
                    .change(entity)?
                    .0
                    .ticket
                    .get_or_insert_default()
                    .confirmed = step;
            }
            Deed::Cancel(why) => cancel(&mut social, entity, &why)?,
            Deed::Travel(find) => social.commands.queue(move |world: &mut World| {
                let map = find.seat.iter().flat_map(|it| it.maps.clone()).collect();
                search(world, &[entity], &find, "the match".into(), map, None);
            }),
            Deed::GoBack(find) => social
                .commands
                .queue(move |world: &mut World| go_back(world, entity, &find)),
            Deed::Finish => social.change(entity)?.0.ticket = None,
        }
    }
    Ok(())
}

fn decide(
    entity: EntityRef,
    character: &Character,
    relations: &Relations,
    info: &WorldInfo,
    queues: &Queues,
) -> Option<Deed> {
    let here = match_code(&info.row.instance);
    let may_travel = || {
        let is_due = entity
            .get::<NextTeleport>()
            .is_none_or(|it| it.0 <= info.tick());
        is_due && entity.contains::<Online>() && !entity.contains::<Travelling>()
    };
    if let Some((held, state)) = relations
        .ticket
        .as_ref()
        .and_then(|it| Some((it, it.state.as_ref()?)))
    {
        let is_confirmed = held.confirmed == state.step;
        let confirm = |rating| Some(Deed::Confirm(state.clone(), rating));
        match (stage_of(state), queues.get(&state.queue)) {
            (Stage::Idle, _) => {}
            (Stage::Playing, _) => return (state.code != here).then_some(Deed::Finish),
            (_, Err(Rejection(why))) => return Some(Deed::Cancel(why)),
            (Stage::Travelling, _) if is_confirmed => return None,
            (Stage::Travelling, _) if state.code == here => return confirm(0),
            (Stage::Travelling, Ok(queue)) => {
                return may_travel().then(|| Deed::Travel(seat(character, state, queue)));
            }
            _ if has_other_party(entity, relations, held, state) => {
                return Some(Deed::Cancel("the party has changed".into()));
            }
            _ if is_confirmed || !entity.contains::<Online>() => {}
            (Stage::Gathering, Ok(queue)) => {
                let rating =
                    guarded(|| (queue.rating)(entity)).unwrap_or_else(|_| Err(UNDECIDED.into()));
                return rating.map_or_else(|why| Some(Deed::Cancel(why)), confirm);
            }
            (Stage::Found, _) => return confirm(0),
            (Stage::Waiting, _) => {}
        }
    }
    let (account, character) = (character.account().0, character.id().0);
    let is_stranded = here.starts_with(CODE_PREFIX) && here != relations.last_match;
    (is_stranded && may_travel()).then_some(Deed::GoBack(FindCharacter { account, character }))
}

fn has_other_party(
    entity: EntityRef,
    relations: &Relations,
    held: &HeldTicket,
    state: &TicketState,
) -> bool {
    let members = entity.get::<Companions>().map(|it| &it.members);
    // Only the leader has the list, and its world may not have heard from the party yet.
    let members = members.filter(|it| !it.is_empty() && !held.players.is_empty());
    relations.member_of(PARTY).map_or("", |it| &it.group) != state.party
        || members.is_some_and(|it| *it != held.players)
}

fn seat(character: &Character, state: &TicketState, queue: &Queue) -> FindSeat {
    let mut attributes = state.properties.clone();
    attributes.insert("queue".into(), state.queue.clone());
    FindSeat {
        seat: Some(ReserveSeat {
            character: character.id().0,
            maps: vec![queue.map.clone()],
            target: Some(Target::Code(state.code.clone())),
        }),
        create: Some(MatchTerms {
            seats: queue.players(),
            listed: false,
            attributes,
        }),
        account: character.account().0,
    }
}

/// To its last public map. If this fails, it is tried again.
fn go_back(world: &mut World, entity: Entity, find: &FindCharacter) {
    _ = read_store(world.resource(), find, move |world, _, reply| {
        let maps = world.resource::<WorldInfo>().game.maps.list();
        if let Ok(found) = reply {
            let map = maps
                .get(&found.last_public_map)
                .unwrap_or(maps.start())
                .name
                .clone();
            world
                .resource_mut::<WorldControl>()
                .teleport(entity, Destination::map(map));
        }
    });
}

pub(super) fn update(
    changed: Query<(Entity, &Relations, Option<&QueueStatus>), Changed<Relations>>,
    mut commands: Commands,
) {
    for (entity, relations, old) in &changed {
        let state = relations.ticket.as_ref().and_then(|it| it.state.clone());
        let TicketState {
            stage,
            queue,
            team,
            problem,
            ..
        } = state.unwrap_or_default();
        show(
            &mut commands,
            entity,
            old,
            QueueStatus(social::QueueStatus {
                stage,
                queue,
                team,
                problem,
            }),
        );
    }
}
