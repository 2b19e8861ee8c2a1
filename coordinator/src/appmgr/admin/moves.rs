//! The route that says which worlds have moved, and why.

use super::handler::*;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_moves))
}

#[derive(Serialize, ToSchema)]
struct WorldMove {
    /// In milliseconds of Unix time.
    moved_at: u64,
    world: String,
    /// Its map, or an actor's address.
    name: String,
    /// Characters that moved with it.
    players: u32,
    /// The two spaces.
    from: String,
    to: String,
    /// `rebalance`, `shrink`, `drain`, `operator` or `takeover`.
    cause: String,
    why: String,
}

/// Lists the latest moves of worlds that the running appmgrs have made, newest first.
#[utoipa::path(get, path = "/moves", responses((status = OK, body = [WorldMove])))]
async fn list_moves(admin: Admin) -> Rows<WorldMove> {
    rows(admin.moves.all().await?.into_iter().map(|it| WorldMove {
        moved_at: it.at,
        world: it.world.to_string(),
        name: it.name,
        players: it.players,
        from: it.from.to_string(),
        to: it.to.to_string(),
        cause: it.cause,
        why: it.why,
    }))
}
