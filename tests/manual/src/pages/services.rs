mod actors {
    use super::*;

    snippet!("actors-2");

    #[test]
    fn a_bank_is_paid_asked_and_watched() {
        fn tellers(app: &mut App) {
            snippet!("actors-4b");
        }
        let game = game();
        let answers = |app: &mut App| {
            snippet!("actors-4a");
        };
        let mut world = snippet!("actors-1").actor("bank", answers).test_world();
        let ada = world.join("ada");
        let (caller, character, credits) = (world.entity(ada), world.entity(ada), 5);
        world.insert(ada, Wallet { credits });
        run_system(
            &mut world,
            move |mut mail: Mail, mut wallet: Single<&mut Wallet>| -> Result {
                snippet!("actors-3");
                Ok(())
            },
        );

        let read = move |mut questions: Questions, mut commands: Commands| -> Result {
            snippet!("actors-4c");
            snippet!("actors-4d");
            Ok(())
        };
        world.world_mut().run_system_once::<_, (), _>(read).unwrap();
        let (mut price, mut balance) = (None, None);
        world.run_until(|world| {
            let answers = world.world().resource::<Messages<Answered<Price>>>();
            price = price
                .take()
                .or(answers.get_cursor().read(answers).next().cloned());
            let news = world.world().resource::<Messages<Watched<Bank>>>();
            balance = balance
                .take()
                .or(news.get_cursor().read(news).next().cloned());
            price.is_some() && balance.is_some()
        });
        assert_eq!(price.unwrap().result, Ok(Price { credits }));
        assert_eq!(balance.unwrap().value, Some(Bank { credits }));
    }

    #[test]
    fn a_reward_comes_once_a_day() {
        snippet!("actors-5");
        let (mut world, ada) = world_with(|app| _ = app.add_systems(Update, reward));
        world.insert(ada, (Daily::default(), Wallet::default()));
        for (hours, credits) in [(0, 100), (11, 100), (2, 200)] {
            world.advance_clock(Duration::from_hours(hours));
            world.run_ticks(2);
            assert_eq!(world.get(ada), Some(&Wallet { credits }));
        }
    }

    #[test]
    fn a_craft_goes_on_while_its_crafter_is_away() {
        let (mut world, mut ada) = world_with(|app| {
            snippet!("actors-6");
        });
        world.call(ada, Craft {});
        for (hours, is_done) in [(7, false), (1, true)] {
            world.run_ticks(2);
            world.log_out(ada);
            world.advance_clock(Duration::from_hours(hours));
            ada = world.join("ada");
            world.run_ticks(2);
            assert_eq!(world.get::<Cart>(ada).is_some(), is_done);
        }
    }

    #[test]
    fn testing() {
        snippet!("actors-7");
    }
}

#[test]
fn auctions() {
    use evershard::CharacterId;
    snippet!("auctions-1");
    let mut world = game().actor("auction", auction).test_world();
    let (ada, bob) = (world.join("ada"), world.join("bob"));
    let (seller, bidder) = (world.entity(ada), world.entity(bob));
    let ore = || Offer { good: "ore".into() };
    world.run_ticks(2);
    let before = [ada, bob].map(|it| world.get::<Wallet>(it).unwrap().credits);
    run_system(&mut world, move |mut mail: Mail| -> Result {
        Ok(mail.send(seller, Actor::at("auction", 1), ore())?)
    });
    world.run_ticks(10);
    run_system(&mut world, move |mut mail: Mail| -> Result {
        let bid = |credits| mail.send(bidder, Actor::at("auction", 1), Payment { credits });
        Ok([3, 2, 9].into_iter().try_for_each(bid)?)
    });
    world.run_ticks(10);
    world.crash_actors();
    world.advance_clock(Duration::from_hours(24));
    world.run_ticks(10);
    let after = [ada, bob].map(|it| world.get::<Wallet>(it).unwrap().credits);
    assert_eq!(after, [before[0] + 9, before[1] + 5]);
    assert_eq!(world.mailbox::<Offer>(bob), [ore()]);
}

#[test]
fn mail() {
    let (mut world, ada) = world_with(|app| {
        app.accept::<Give>();
        snippet!("mail-1");
    });
    let bob = world.join("bob");
    world.insert(ada, Wallet { credits: 5 });
    world.insert(bob, Wallet::default());
    let to = "bob".into();
    world.call(ada, Give { to, credits: 5 });
    world.run_until(|world| world.get(bob) == Some(&Wallet { credits: 5 }));
}

#[test]
fn channels() {
    fn show(mut heard: MessageReader<Heard<Say>>, mut rpcs: Rpcs) {
        snippet!("mail-2d");
    }
    let (mut world, ada) = world_with(|app| {
        snippet!("mail-2a");
        app.add_systems(Update, show);
    });
    let (character, name) = (world.entity(ada), "ada");
    run_system(&mut world, move |mut commands: Commands| {
        snippet!("mail-2b");
    });
    run_system(&mut world, |mut channels: Channels| -> Result {
        let text = "hello".into();
        snippet!("mail-2c");
        Ok(())
    });
    assert_eq!(world.rpcs::<Say>(ada)[0].text, "hello");
}

#[tokio::test]
async fn matches() -> Result {
    snippet!("matches-4");
    let rules = |app: &mut App| _ = app.add_systems(Update, begin);
    let assets = || HostOptions::new().assets("assets");
    let (_host, client, friend) =
        play(snippet!("matches-1").plugin("rules", rules), assets()).await?;
    snippet!("matches-2");
    while client.next_rpc::<MatchInfo>().await?.attributes.is_empty() {}

    let (_host, client, _bob) = play(snippet!("matches-3"), assets()).await?;
    let refusal = client.enter("arena", "").await.unwrap_err();
    assert!(refusal.to_string().contains("find a match"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn social() -> Result {
    use evershard::social::*;
    snippet!("social-3");
    fn treasury(app: &mut App) {
        (app.insert_resource(Bank { credits: 9 }))
            .accept_letters::<Withdraw>()
            .add_systems(Update, pay_officers);
    }
    fn game() -> Game {
        snippet!("social-1")
    }
    let (_host, cat, bob) = play(game(), HostOptions::new().assets("assets")).await?;
    snippet!("social-2");

    let ask = |mut joined: MessageReader<JoinedGroup>, mut mail: Mail| {
        for member in joined.read() {
            (mail.send(member.entity, member.group.clone(), Withdraw { credits: 5 })).unwrap();
        }
    };
    let game = game().plugin("asking", move |app: &mut App| {
        _ = app.add_systems(Update, ask)
    });
    let mut world = game.actor("guild", treasury).test_world();
    let (name, open) = ("Miners".to_owned(), true);
    let join = guild_request::Action::Join(name.clone());
    for (player, action, paid) in [
        (
            "ada",
            guild_request::Action::Create(FoundGuild { name, open }),
            5,
        ),
        ("bob", join, 0),
    ] {
        let (player, action) = (world.join(player), Some(action));
        world.call(player, GuildRequest { id: 0, action });
        world.run_until(|world| world.mailbox::<Payment>(player) == [Payment { credits: paid }]);
    }
    Ok(())
}

#[test]
fn services() {
    snippet!("services-1a");
    snippet!("services-2a");
    let game = game();
    snippet!("services-1b");
    snippet!("services-2b");
    let mut world = game.test_world();
    let ada = world.join("ada");
    let (character, deposit) = (world.entity(ada), 10);
    let system = move |player: Single<(&mut Achievements, &mut Wallet)>,
                       mut boards: Leaderboards,
                       mut storage: AccountStorage|
          -> Result {
        let (mut achievements, mut wallet) = player.into_inner();
        snippet!("services-1c");
        snippet!("services-2c");
        snippet!("services-3");
        Ok(())
    };
    (0..3).for_each(|_| run_system(&mut world, system));
    assert_eq!(world.saved_score(ada, &KILLS), Some(3));
    assert_eq!(world.get(ada), Some(&Wallet { credits: 120 }));
}
