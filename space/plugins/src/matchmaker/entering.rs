//! How a character gets a ticket, and gives it up.

use evershard_assets::MapKind;
use evershard_protocol::proto::{
    social::{EnterQueue, QueueRequest, queue_request, queue_status::Stage},
    social_state::{
        HeldTicket, Ticket, TicketId, TicketRequest, TicketState, ticket::Player,
        ticket_request::Action,
    },
};

use super::rules::Queues;
use crate::{
    base::{actors::Actor, social::*},
    prelude::*,
};

const MAX_PROPERTIES: usize = 8;
const MAX_PROPERTY_BYTES: usize = 64;

impl SocialRequest for QueueRequest {
    fn id(&self) -> u32 {
        self.id
    }

    fn name(&self) -> Option<&str> {
        None
    }
}

pub(super) fn stage_of(state: &TicketState) -> Stage {
    state.stage.try_into().unwrap_or_default()
}

/// The character's ticket, unless that has ended or its match has started.
pub(super) fn open_ticket(relations: &Relations) -> Option<&TicketState> {
    let state = relations.ticket.as_ref()?.state.as_ref();
    state.filter(|it| !matches!(stage_of(it), Stage::Idle | Stage::Playing))
}

/// From the server, so that it fits a full mailbox. The queue's own limit bounds what it keeps.
pub(super) fn write_to_queue(
    social: &mut Social,
    entity: Entity,
    ticket: &TicketState,
    action: Action,
) -> Result<(), Rejection> {
    let request = TicketRequest {
        id: ticket.id,
        character: social.read(entity)?.0,
        action: Some(action),
    };
    let queue = Actor::at("matchmaker", &ticket.queue);
    social
        .mail
        .send_from_server(queue, request)
        .map_err(Rejection::new)
}

pub(super) fn cancel(social: &mut Social, entity: Entity, why: &str) -> Result<(), Rejection> {
    let mut state = open_ticket(social.read(entity)?.1)
        .ok_or("you are in no queue")?
        .clone();
    write_to_queue(social, entity, &state, Action::Cancel(why.into()))?;
    (state.stage, state.team, state.problem) = (Stage::Idle.into(), 0, why.into());
    social
        .change(entity)?
        .0
        .ticket
        .get_or_insert_default()
        .state = Some(state);
    Ok(())
}

pub(super) fn cancel_on_logout(mut leaving: MessageReader<Leaving>, mut social: Social) {
    for Leaving { entity, .. } in leaving
        .read()
        .filter(|it| !matches!(it.cause, LeaveCause::Teleported | LeaveCause::Crossed))
    {
        // Most have no ticket. One that stays in the queue ends when it does not answer.
        _ = cancel(&mut social, *entity, "a player logged out");
    }
}

pub(super) fn handle(
    mut requests: ResMut<RequestQueue<QueueRequest>>,
    (info, queues, contacts): (Res<WorldInfo>, Res<Queues>, Res<Contacts>),
    parties: Query<&Companions>,
    mut social: Social,
) {
    for ReadyRequest {
        character, message, ..
    } in requests.take_ready()
    {
        let result = match &message.action {
            None => Err("it asks for nothing".into()),
            Some(queue_request::Action::Cancel(_)) => {
                cancel(&mut social, character, "it was cancelled")
            }
            Some(queue_request::Action::Enter(request)) => social
                .read(character)
                .and_then(|(me, relations)| {
                    players(me, relations, parties.get(character).ok(), &contacts)
                })
                .and_then(|players| {
                    check(request, players.len(), &queues, &info)?;
                    enter(&mut social, character, request, players)
                }),
        };
        social.answer(character, message.id, result.map(|()| Progress::Done));
    }
}

/// Whom a character's ticket would be for.
fn players(
    me: u64,
    relations: &Relations,
    party: Option<&Companions>,
    contacts: &Contacts,
) -> Result<Vec<u64>, Rejection> {
    if open_ticket(relations).is_some() {
        return Err("you are in a queue already".into());
    }
    if !relations.memberships.contains_key(PARTY) {
        return Ok(vec![me]);
    }
    let party = party.filter(|it| it.members.contains(&me));
    let party = party.ok_or("your party is not known here yet; try again")?;
    if party.leader != me {
        return Err("only the party's leader can enter it".into());
    }
    let others = party.members.iter().filter(|&&id| id != me);
    match others
        .filter_map(|&id| contacts.get(id))
        .find(|it| it.world == 0)
    {
        Some(absent) => Err(format!("{} is offline", absent.name).into()),
        None => Ok(party.members.clone()),
    }
}

fn check(
    request: &EnterQueue,
    players: usize,
    queues: &Queues,
    info: &WorldInfo,
) -> Result<(), Rejection> {
    let (queue, properties) = (queues.get(&request.queue)?, &request.properties);
    let map = info.game.maps.get(&queue.map).map(|it| &it.row);
    if !map.is_some_and(|it| it.kind == MapKind::Dungeon && it.capacity >= queue.players()) {
        let (map, players) = (&queue.map, queue.players());
        return Err(format!("{map} is not a dungeon of worlds.csv with room for {players}").into());
    }
    if players > queue.team_size as usize {
        return Err(format!("a team has {}, and your party {players}", queue.team_size).into());
    }
    let fits = |text: &String| text.len() <= MAX_PROPERTY_BYTES && !text.contains(char::is_control);
    if properties.len() > MAX_PROPERTIES || !properties.keys().chain(properties.values()).all(fits)
    {
        return Err(Rejection(format!(
            "a ticket has at most {MAX_PROPERTIES} properties, and a name or value is one line of at most {MAX_PROPERTY_BYTES} bytes"
        )));
    }
    Ok(())
}

fn enter(
    social: &mut Social,
    entity: Entity,
    request: &EnterQueue,
    players: Vec<u64>,
) -> Result<(), Rejection> {
    let serial = social.change(entity)?.next_serial();
    let (leader, relations) = social.read(entity)?;
    let state = TicketState {
        id: Some(TicketId { leader, serial }),
        queue: request.queue.clone(),
        step: 1,
        stage: Stage::Gathering.into(),
        party: relations
            .member_of(PARTY)
            .map(|it| it.group.clone())
            .unwrap_or_default(),
        properties: request.properties.clone(),
        ..TicketState::default()
    };
    let ticket = Ticket {
        state: Some(state.clone()),
        players: players
            .iter()
            .map(|&character| Player {
                character,
                ..Player::default()
            })
            .collect(),
        // Its leader knows this step.
        told: u32::from(players.len() == 1),
        ..Ticket::default()
    };
    write_to_queue(social, entity, &state, Action::Enter(ticket))?;
    let (state, confirmed) = (Some(state), 0);
    social.change(entity)?.0.ticket = Some(HeldTicket {
        state,
        confirmed,
        players,
    });
    Ok(())
}
