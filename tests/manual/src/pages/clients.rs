#[cfg(page = "host-migration")]
#[tokio::test]
async fn host_migration() -> Result {
    // Only compiled: `tests/product/hosting.rs` runs its like.
    async fn come_back(
        game: Game,
        options: HostOptions,
        key: evershard::client::GuestKey,
    ) -> Result {
        let play_as_host = async |_| Ok(());
        snippet!("host-migration-2");
        Ok(())
    }
    let game = game();
    snippet!("host-migration-1");
    Ok(())
}

#[cfg(page = "accounts")]
#[tokio::test]
async fn accounts() -> Result {
    let host = game().host(HostOptions::new()).await?;
    let connector = Connector::new(host.url())?;
    snippet!("accounts-1");
    snippet!("accounts-2");
    assert!(!client.is_closed());
    let request = reqwest::Client::new().post(format!("{}/admin/account/reset", host.url()));
    let request = request
        .bearer_auth(host.admin_token())
        .body(r#"{"name": "ada"}"#);
    let made: serde_json::Value = request.send().await?.json().await?;
    let code = made[0]["code"].as_str().unwrap();
    snippet!("accounts-3");
    snippet!("accounts-5");
    assert!(json.contains("Wallet"));
    assert!(
        connector
            .play(Account::named("ada", "a new one"), None)
            .await
            .is_err()
    );
    Ok(())
}

#[cfg(page = "accounts")]
#[test]
fn roles() {
    let (mut world, ada) = world_with(|app| {
        snippet!("accounts-4");
    });
    for roles in [Roles::default(), Roles::new(["gm"])] {
        let is_gm = roles.has("gm");
        world.insert(ada, roles);
        world.call(ada, Heal {});
        world.run_ticks(2);
        assert_eq!(world.get::<Hull>(ada).is_some(), is_gm);
    }
}

#[tokio::test]
async fn authority() -> Result {
    snippet!("authority-1a");
    const TOP_SPEED: f32 = 10.0;
    struct CartsPlugin;
    impl Plugin for CartsPlugin {
        fn build(&self, app: &mut App) {
            app.replicate::<Engine>(Audience::InRange)
                .add_systems(Update, (spawn, coast));
        }
    }
    fn spawn(new: Query<(Entity, &Position), Added<Character>>, mut commands: Commands) {
        let check_engine = |_: &Proposal<Engine>| Ok(());
        for (driver, &position) in &new {
            snippet!("authority-1c");
        }
    }
    snippet!("authority-1d");
    let (_host, client, bob) = play(snippet!("authority-1b"), HostOptions::new()).await?;
    let (engine, x, y, z) = (
        Engine {
            throttle: 1.0,
            heat: 0.0,
        },
        0.5,
        0.0,
        0.5,
    );
    until(|| {
        snippet!("authority-2");
        Ok(bob.view(|view| view.all::<Engine>().any(|(_, seen)| seen == engine)))
    })
    .await
}

#[tokio::test]
async fn client() -> Result {
    use evershard::client::bevy::{ClientPlugin, Connection, Me, MirrorAppExt};
    let (host, cat, _bob) = play(game(), HostOptions::new()).await?;
    snippet!("client-1");
    assert_eq!(gave.credits, 5);

    let (mut app, client) = (App::new(), cat);
    snippet!("client-2");
    until(|| {
        app.update();
        Ok(app.world().iter_entities().any(|it| it.contains::<Me>()))
    })
    .await
}

#[test]
fn a_client_is_offered_its_own_controller() {
    use evershard::authority::{AuthorityPlugin, Controller, Delegation};
    snippet!("authority-3");
    let world = TestWorld::new().with(AuthorityPlugin);
    let mut world =
        on_the_station(world.with(|app: &mut App| _ = app.add_systems(Update, hand_over)));
    let ada = world.join("ada");
    world.run_until(|world| !evershard::client::authority::offers(world.view(ada)).is_empty());
}

snippet!("lockstep-1");

impl Arena {
    fn apply(&mut self, _: &Operation) {
        self.operations += 1;
    }
}

#[tokio::test]
async fn lockstep() -> Result {
    struct RulesPlugin;
    impl Plugin for RulesPlugin {
        fn build(&self, app: &mut App) {
            app.add_systems(Update, start);
        }
    }
    snippet!("lockstep-2b");
    let (_host, client, _bob) = play(snippet!("lockstep-2a"), HostOptions::new()).await?;
    snippet!("lockstep-3a");
    let rebuild_sprites = |state: Option<&Arena>| assert!(state.is_some());
    until(|| {
        let has_seat = game.seat().is_some();
        let clicked = || has_seat.then_some([1]);
        snippet!("lockstep-3b");
        Ok(has_seat)
    })
    .await
}
