//! The actor of a party or a guild.

use evershard_kernel::{actor::ActorState, prelude::*};
use evershard_protocol::proto::social_state::{GroupRequest, ReadRoster};

use super::{GroupRules, Roster, roster::Editor};
use crate::base::{
    PersistenceAppExt, SectionType, WallClock,
    actors::{ActorAppExt, CharacterDeleted},
    mail::{Letter, Mail, MailAppExt},
};

const ROSTER_SECTION: &str = "evershard.roster";

pub(crate) struct GroupPlugin {
    pub rules: GroupRules,
    /// Whether the members' worlds watch the roster, rather than ask for it.
    pub is_watched: bool,
}

impl Plugin for GroupPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(self.rules.clone())
            .init_resource::<Roster>()
            .persist_resource::<Roster>(ROSTER_SECTION)
            .accept_letters::<GroupRequest>()
            .accept_letters::<CharacterDeleted>()
            .add_systems(PreUpdate, edit)
            .add_systems(Last, dissolve);
        match self.is_watched {
            true => app.publish::<Roster>(),
            false => app.answer(|_: In<ReadRoster>, roster: Res<Roster>| roster.clone()),
        };
    }
}

/// Whether the game's plugins may have saved something of their own in this actor.
fn has_game_state(declarations: &Declarations, actor: &ActorState) -> bool {
    let mut sections = declarations.iter::<SectionType>();
    actor.lacks_plugin || sections.any(|it| it.is_games && *it.name != *ROSTER_SECTION)
}

fn edit(
    (declarations, actor): (Res<Declarations>, Res<ActorState>),
    (mut requests, mut deleted): (
        MessageReader<Letter<GroupRequest>>,
        MessageReader<Letter<CharacterDeleted>>,
    ),
    (mut roster, rules): (ResMut<Roster>, Res<GroupRules>),
    (info, clock, mut mail): (Res<WorldInfo>, WallClock, Mail),
) -> Result {
    if requests.is_empty() && deleted.is_empty() {
        return Ok(());
    }
    let mut editor = Editor {
        roster: &mut roster.0,
        rules: &rules,
        address: info.row.actor().ok_or("this is no actor")?.to_string(),
        now: clock.now().unix_millis(),
        has_game_state: has_game_state(&declarations, &actor),
        notices: Vec::new(),
    };
    requests.read().for_each(|request| editor.handle(request));
    deleted
        .read()
        .for_each(|character| editor.remove(character.id));
    // From the server, so that a full mailbox cannot keep a member from hearing of its removal.
    for (character, notice) in editor.notices {
        mail.send_from_server(CharacterId(character), notice)?;
    }
    Ok(())
}

/// The game's own state may be of value, so the game decides when that goes.
fn dissolve(roster: Res<Roster>, declarations: Res<Declarations>, mut actor: ResMut<ActorState>) {
    if roster.last_member != 0 && !has_game_state(&declarations, &actor) {
        actor.is_deleted = true;
    }
}
