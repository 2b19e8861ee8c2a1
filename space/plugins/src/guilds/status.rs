use evershard_protocol::proto::{
    social::{self, GuildInvitation},
    social_state::Invitation,
};

use crate::{
    base::{actors::Actor, social::*},
    prelude::*,
};

descriptors::wrap_message! {
    /// A character's guild and invitations, as its client sees them. It has none until there is something to tell.
    #[derive(Component)]
    pub struct GuildStatus(social::GuildStatus);
}

impl GuildStatus {
    /// The guild's actor, if the character is in one. Its key is the name, folded to lower case.
    pub fn actor(&self) -> Option<Actor> {
        (!self.name.is_empty()).then(|| Actor::named(GUILD, &self.name))
    }
}

pub(super) fn update(
    changed: Query<(Entity, &Relations, Option<&GuildStatus>), Changed<Relations>>,
    (rules, mut contacts): (Res<GroupRules>, ResMut<Contacts>),
    (mut chat, mut commands): (Chat, Commands),
) {
    for (entity, relations, old) in &changed {
        let membership = relations.member_of(GUILD);
        chat.listen(entity, GUILD, membership.map(|it| &it.group));
        let are_read = contacts.follow(
            entity,
            GUILD,
            relations.invitations_to(GUILD).map(|it| it.from),
        );
        let describe = |invitation: &Invitation| {
            let (guild, from) = (
                invitation.name.clone(),
                Some(contacts.stranger(invitation.from)?),
            );
            Some(GuildInvitation { guild, from })
        };
        let membership = membership.cloned().unwrap_or_default();
        // What it has brought across a border stands until the inviters' names are read again.
        let is_same = |it: &GuildStatus| it.name == membership.name && it.rank == membership.rank;
        if !are_read && old.is_some_and(is_same) {
            continue;
        }
        let status = social::GuildStatus {
            officer: rules
                .ranks
                .iter()
                .any(|it| it.name == membership.rank && it.is_officer),
            name: membership.name,
            rank: membership.rank,
            invitations: relations
                .invitations_to(GUILD)
                .filter_map(describe)
                .collect(),
        };
        show(&mut commands, entity, old, GuildStatus(status));
    }
}
