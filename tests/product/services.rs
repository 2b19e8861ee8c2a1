//! Mail, channels, matches and player services, over real sockets, on two spaces and SQLite.

use evershard::{
    Host, HostOptions,
    channels::*,
    client::{self, Client, Connector, EnterError},
    mail::{Mail, MailAppExt},
    matches::*,
    prelude::*,
    services::*,
};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    game::{
        fame::{KILLS, PROSPECTOR},
        protos::{Received, Say},
        ships,
    },
    scenario::{
        ClientExt, account, eventually,
        protos::{Journal, Note},
    },
};

/// `Say` goes to everyone's guild too.
fn guild(app: &mut App) {
    fn listen(new: Query<Entity, Added<Character>>, mut commands: Commands) {
        for character in &new {
            (commands.entity(character)).insert(Listening::to([Channel::named("guild")]));
        }
    }
    fn publish(mut calls: MessageReader<Call<Say>>, mut channels: Channels) {
        for call in calls.read() {
            (channels.publish(&Channel::named("guild"), Say::clone(call))).unwrap();
        }
    }
    fn show(mut heard: MessageReader<Heard<Say>>, mut rpcs: Rpcs) {
        for line in heard.read() {
            (line.listeners.iter()).for_each(|&it| rpcs.send(To::Player(it), Say::clone(line)));
        }
    }
    app.hear::<Say>()
        .add_systems(Update, (listen, publish, show));
}

/// A `Note` counts as that many kills, and joins the account's journal, which is sent back.
/// The unused parameters show that one system can have them all.
fn scores(app: &mut App) {
    fn note(
        mut calls: MessageReader<Call<Note>>,
        (mut boards, mut storage, _, mut rpcs): (Leaderboards, AccountStorage, Mail, Rpcs),
        (_, _): (Channels, Jobs),
        mut achievements: Query<&mut Achievements>,
    ) -> Result {
        for call in calls.read() {
            boards.submit(&KILLS, call.caller, call.entry.into());
            (achievements.get_mut(call.caller)?).advance(PROSPECTOR, call.entry.into());
            let mut journal = (storage.get::<Journal>(call.caller, "journal")?).unwrap_or_default();
            journal.value.entries.push(call.entry);
            storage.put(call.caller, "journal", &journal.value, journal.version)?;
            rpcs.send_durable(call.caller, journal.value);
        }
        Ok(())
    }
    app.accept::<Note>().add_systems(Update, note);
}

fn game() -> Game {
    (ships().plugin("guild", guild).plugin("scores", scores))
        .plugin("matches", MatchesPlugin::on_maps(["wreck"]))
}

/// Hosts a game on two spaces, with a data folder that lasts as long as the `TempDir`.
async fn host(game: Game) -> (Host, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let options = HostOptions::new().data(data.path()).spaces(2);
    (game.host(options).await.unwrap(), data)
}

async fn play_as(host: &Host, name: &str, character: &str) -> Client {
    let connector = Connector::new(host.url()).unwrap();
    (connector.play(account(name), Some(character)).await).unwrap()
}

async fn play(host: &Host, name: &str) -> Client {
    play_as(host, name, name).await
}

async fn admin(host: &Host, path: &str, body: Option<Value>) -> (u16, Value) {
    let http = reqwest::Client::new();
    let url = format!("{}/admin/{path}", host.url());
    let request = body.map_or_else(|| http.get(&url), |body| http.post(&url).json(&body));
    let response = request
        .bearer_auth(host.admin_token())
        .send()
        .await
        .unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

/// Ada is in the harbor, and Bob in the belt, on the other space.
async fn apart(host: &Host) -> (Client, Client) {
    let (ada, bob) = (play(host, "ada").await, play(host, "bob").await);
    bob.enter("belt", "").await.unwrap();
    let nodes = admin(host, "nodes", None).await.1;
    let worlds = admin(host, "worlds", None).await.1;
    let is_other = |node: &&Value| node["role"] == "space" && node["id"] != worlds[0]["space"];
    let other = &nodes.as_array().unwrap().iter().find(is_other).unwrap()["id"];
    if worlds[1]["space"] != *other {
        let path = format!("worlds/{}/migrate", bob.world());
        assert_eq!(
            admin(host, &path, Some(json!({ "space": other }))).await.0,
            200
        );
        bob.give("ada", 1).await;
        ada.next_rpc::<Received>().await.unwrap();
        ada.give("bob", 1).await;
        bob.next_rpc::<Received>().await.unwrap();
    }
    (ada, bob)
}

#[tokio::test]
async fn letters_and_chat_cross_spaces_and_a_letter_outlasts_a_restart() {
    let (first, data) = host(game()).await;
    let (ada, bob) = apart(&first).await;
    for text in ["one", "two", "three"] {
        ada.call(&Say { text: text.into() }).unwrap();
    }
    for text in ["one", "two", "three"] {
        assert_eq!(bob.next_rpc::<Say>().await.unwrap().text, text);
    }
    ada.give("Bob", 30).await;
    assert_eq!(bob.next_rpc::<Received>().await.unwrap().from, "ada");
    bob.log_out().await.unwrap();
    ada.give("bob", 5).await;
    first.stop().await.unwrap();

    let options = HostOptions::new().data(data.path()).spaces(2);
    let second = game().host(options).await.unwrap();
    let (ada, bob) = (play(&second, "ada").await, play(&second, "bob").await);
    assert_eq!(bob.next_rpc::<Received>().await.unwrap().credits, 5);
    let credits = async || (ada.credits(), bob.credits());
    eventually(credits, (Some(65), Some(135))).await;
}

#[tokio::test]
async fn a_shop_may_repeat_a_grant_and_hears_of_its_mistakes() {
    let (host, _data) = host(game()).await;
    let ada = play(&host, "ada").await;
    let grant = async |key: &str, name: &str, letter: &str, value: Value| {
        let body = json!({ "key": key, "name": name, "letter": letter, "value": value });
        admin(&host, "grant", Some(body)).await
    };
    let credits = |credits: u64| json!({ "credits": credits });
    for (letter, repeated) in [("Payment", false), ("ships.Payment", true)] {
        let (status, rows) = grant("1", "ADA", letter, credits(50)).await;
        assert_eq!((status, &rows[0]["repeated"]), (200, &json!(repeated)));
    }
    let gold = json!({ "gold": 1 });
    for (key, name, letter, value, expected, why) in [
        ("1", "ada", "Payment", credits(51), 409, "another letter"),
        ("2", "eve", "Payment", credits(1), 404, "eve"),
        ("2", "ada", "Wallet", credits(1), 400, "the game has ships."),
        ("2", "ada", "Payment", gold, 400, "gold"),
        ("2", "ada", "Payment", Value::Null, 400, "needs a value"),
        ("", "ada", "Payment", credits(1), 400, "empty"),
    ] {
        let (status, answer) = grant(key, name, letter, value).await;
        assert_eq!(status, expected, "{answer}");
        assert!(answer["error"].as_str().unwrap().contains(why), "{answer}");
    }
    grant("2", "ada", "Payment", credits(1)).await;
    for credits in [50, 1] {
        assert_eq!(ada.next_rpc::<Received>().await.unwrap().credits, credits);
    }
    assert_eq!(ada.credits(), Some(151));
}

#[tokio::test]
async fn a_listed_match_is_found_and_its_last_seats_go_to_as_many_as_fit() {
    let (host, _data) = host(game()).await;
    let players = join_all(["a", "b", "c", "d", "e"].map(|name| play(&host, name))).await;
    let (creator, others) = players.split_first().unwrap();
    let create = CreateMatch::on("wreck")
        .seats(3)
        .listed()
        .attribute("mode", "duel");
    creator.create_match(&create).await.unwrap();
    let search = SearchMatches::all()
        .on("wreck")
        .attribute("mode", "duel")
        .open_seats(1);
    others[0].call(&search).unwrap();
    let list: MatchList = others[0].next_rpc().await.unwrap();
    let found = &list.matches[0];
    assert_eq!(found.world, creator.world().0);
    assert_eq!(found.open_seats, 2);
    assert_eq!(&*found.code, "");

    let join = JoinMatch::by_id(found.world);
    let results = join_all(others.iter().map(|player| player.join_match(&join))).await;
    for (player, result) in others.iter().zip(&results) {
        match result {
            Ok(()) => assert_eq!(player.world(), creator.world()),
            Err(error) => assert!(error.to_string().contains("it is full"), "{error}"),
        }
    }
    assert_eq!(results.iter().flatten().count(), 2);
    creator.call(&search).unwrap();
    assert_eq!(creator.next_rpc::<MatchList>().await.unwrap().matches, []);
}

#[tokio::test]
async fn a_private_match_is_joined_by_its_code_and_in_no_other_way() {
    let (host, _data) = host(game()).await;
    let (ada, bob) = (play(&host, "ada").await, play(&host, "bob").await);
    let create = CreateMatch::on("wreck");
    ada.create_match(&create).await.unwrap();
    let MatchInfo { world, code, .. } = ada.next_rpc().await.unwrap();

    let by_id = bob.join_match(&JoinMatch::by_id(world)).await;
    assert!(matches!(by_id, Err(EnterError::Refused(why)) if why.contains("no such match")));
    bob.enter("wreck", &format!("match:{code}")).await.unwrap();
    assert_ne!(bob.world(), ada.world());
    let code = code.to_lowercase();
    bob.join_match(&JoinMatch::by_code(code)).await.unwrap();
    assert_eq!(bob.world(), ada.world());
}

#[tokio::test]
async fn scores_and_achievements_are_a_characters_and_storage_is_its_accounts() {
    let (host, _data) = host(game()).await;
    let mut last = None;
    for (character, entry, journal) in [("ada", 3, vec![3]), ("twin", 2, vec![3, 2])] {
        let player = last.insert(play_as(&host, "ada", character).await);
        player.call(&Note { entry }).unwrap();
        assert_eq!(player.next_rpc::<Journal>().await.unwrap().entries, journal);
        let achievement = player.own::<client::Achievements>().unwrap().all["prospector"];
        assert_eq!(achievement.progress, u64::from(entry));
        assert_eq!(achievement.unlocked, entry == 3);
    }
    let twin = last.unwrap();
    for (around_me, expected) in [(false, (1, "ada", 3)), (true, (2, "twin", 2))] {
        let mut show = ShowStandings::top("asteroid_kills").count(1);
        show.around_me = around_me;
        twin.call(&show).unwrap();
        let row = twin.next_rpc::<Standings>().await.unwrap().rows.remove(0);
        assert_eq!((row.rank, &*row.name, row.score), expected);
    }
}

#[tokio::test]
async fn moving_into_each_new_match_does_not_let_a_player_open_more() {
    let (host, _data) = host(game()).await;
    let ada = play(&host, "ada").await;
    let create = CreateMatch::on("wreck");
    // More than the limit, since the rate limiter refills meanwhile on a slow machine.
    for _ in 0..20 {
        if let Err(error) = ada.create_match(&create).await {
            assert!(error.to_string().contains("too many matches"), "{error}");
            // A refused request does not block the next teleport.
            return ada.enter("harbor", "").await.unwrap();
        }
    }
    panic!("every match was opened");
}

#[tokio::test]
async fn a_letter_can_be_granted_though_its_plugin_excludes_another() {
    let rival = |app: &mut App| _ = app.persist::<Journal>("wallet").accept_letters::<Note>();
    let (host, _data) = host(ships().plugin("rival", rival)).await;
    let _ada = play(&host, "ada").await;
    let body = json!({ "key": "1", "name": "ada", "letter": "Note", "value": {} });
    let (status, answer) = admin(&host, "grant", Some(body)).await;
    assert_eq!(status, 200, "{answer}");
}
