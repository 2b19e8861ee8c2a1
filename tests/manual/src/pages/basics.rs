struct MinesPlugin;
snippet!("README-1");

fn lay_mines(
    mut calls: MessageReader<Call<LayMine>>,
    owners: Query<&Owner>,
    mut commands: Commands,
) {
    for call in calls.read() {
        commands.spawn((Mine {}, *owners.get(call.caller).unwrap()));
    }
}

fn detonate() {}

snippet!("simulation-1");
snippet!("testing-1");

/// Compiled but not run: these take over the process, or reach beyond loopback. `tests/new-game`
/// and `tests/lan` run their like.
mod not_run {
    use super::*;

    fn tutorial() -> ExitCode {
        snippet!("tutorial-4")
    }

    fn plugins() -> ExitCode {
        use MinesPlugin as RaidsPlugin;
        snippet!("plugins-1")
    }

    async fn lan(game: Game) -> Result {
        snippet!("lan-1");
        snippet!("lan-2");
        Ok(())
    }
}

#[test]
fn persistence() {
    let (mut world, ada) = world_with(|app| {
        snippet!("persistence-1");
    });
    world.insert(ada, Wallet { credits: 2 });
    world.log_out(ada);
    let (version, saved) = world.saved_section(ada, "wallet").unwrap();

    let (mut newer, _) = world_with(|app| {
        snippet!("persistence-2");
    });
    newer.store_section("bob", "wallet", version, saved.into());
    let bob = newer.join("bob");
    assert_eq!(newer.get(bob), Some(&Wallet { credits: 200 }));
}

#[test]
fn replication() {
    let (mut world, ada) = world_with(|app| {
        snippet!("replication-1");
        snippet!("replication-2");
        snippet!("replication-3");
        app.add_systems(Update, quote);
    });
    world.insert(ada, (Hull::default(), Engine::default()));
    let call = world.call(ada, Quote {});
    world.run_until(|world| world.reply(ada, call) == Some(Price { credits: 3 }));
    let view = world.view(ada);
    assert_eq!((view.count::<Hull>(), view.count::<Engine>()), (1, 1));
}

#[test]
fn scripting() {
    let (mut world, _) = world_with(|app| _ = app.replicate::<Hull>(Audience::InRange));
    snippet!("scripting-1");
}

#[test]
fn tables() {
    snippet!("tables-1b");
    let (mut world, ada) = world_with(|app| {
        snippet!("tables-1a");
    });
    snippet!("tables-4");
    world.insert(ada, (Wallet { credits: 100 }, Cargo::default()));
    let good = "ore".into();
    world.call(ada, Buy { good, count: 2 });
    world.run_until(|world| world.rpcs::<Bought>(ada).len() == 1);
    assert_eq!(world.get(ada), Some(&Wallet { credits: 20 }));
}

#[tokio::test]
async fn tables_for_clients() -> Result {
    let game = Game::new("my-game").plugin("shop", |app: &mut App| {
        snippet!("tables-2");
    });
    let (_host, client, _bob) = play(game, HostOptions::new().assets("../../assets")).await?;
    snippet!("tables-3");
    assert_eq!(goods.unwrap()[0].name, "ice");
    Ok(())
}
