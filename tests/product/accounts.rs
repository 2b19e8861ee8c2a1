//! What players do to their accounts, and what the support desk does for them.

use evershard::client::{
    Account, CallOutcome, CloseReason, Login, LoginError, NetId, Point, Refusal,
};
use serde_json::{Value, json};

use crate::scenario::{
    BareClient, ClientExt, Cluster, GRACE, SECOND, protos::Summon, scenario, sleep,
};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, LoginError>, reason: Refusal) {
    assert_eq!(
        outcome.err().and_then(|error| error.refusal()),
        Some(reason)
    );
}

async fn sign_in(cluster: &Cluster, name: &str, password: &str) -> Result<Login, LoginError> {
    let mut login = cluster.connector().log_in().await?;
    login.register(name, password).await.map(|()| login)
}

fn ada(password: &str) -> Account {
    Account::named("ada", password).register_if_missing()
}

#[test]
fn a_new_password_ends_the_other_logins_and_the_player_plays_on() {
    scenario(async |cluster| {
        let connector = cluster.connector();
        let thief = connector.play(ada("old"), None).await.unwrap();
        let mut thiefs_login = sign_in(cluster, "ada", "old").await.unwrap();
        let id = thiefs_login.characters().await.unwrap()[0].id;
        let thiefs_pass = thiefs_login.select(id).await.unwrap();

        let mut own = sign_in(cluster, "ada", "old").await.unwrap();
        let guessed = own.change_password("wrong", "new", None).await;
        assert_refused(guessed, Refusal::WrongCredentials);
        own.change_password("old", "new", None).await.unwrap();

        assert_eq!(thief.closed().await.reason, CloseReason::Kicked);
        let entered = connector.enter(thiefs_pass).await.unwrap_err();
        assert_eq!(entered.close_reason(), Some(CloseReason::LoginEnded));
        assert_refused(thiefs_login.select(id).await, Refusal::SignedOut);
        assert_refused(thiefs_login.delete_character(id).await, Refusal::SignedOut);
        assert_refused(thiefs_login.export_account().await, Refusal::SignedOut);
        assert_refused(
            connector.play(ada("old"), None).await,
            Refusal::WrongCredentials,
        );

        let client = connector
            .enter(own.select(id).await.unwrap())
            .await
            .unwrap();
        own.change_password("new", "newer", Some(&client))
            .await
            .unwrap();
        client.enter("field", "").await.unwrap();
    });
}

#[test]
fn a_reset_code_is_good_once_however_it_is_typed() {
    scenario(async |cluster| {
        let thief = cluster.join("ada").await;
        let made = cluster
            .admin(r#"POST /account/reset {"name": "ada"}"#)
            .await;
        let code = made[0]["code"].as_str().unwrap();
        let typed = format!(
            " {} ",
            code.to_lowercase().replace('-', " ").replace('0', "o")
        );

        let mut login = cluster.connector().log_in().await.unwrap();
        assert_refused(
            login.reset_password("AAAA", "new").await,
            Refusal::BadResetCode,
        );
        assert_refused(login.reset_password(code, "").await, Refusal::BadPassword);
        login.reset_password(&typed, "new").await.unwrap();

        assert_eq!(login.account_name(), Some("ada"));
        assert_eq!(thief.closed().await.reason, CloseReason::Kicked);
        let mut again = cluster.connector().log_in().await.unwrap();
        assert_refused(
            again.reset_password(code, "other").await,
            Refusal::BadResetCode,
        );
        again.sign_in("ada", "new").await.unwrap();
        assert!(
            !json!(cluster.admin("GET /audit").await)
                .to_string()
                .contains(code)
        );
    });
}

#[test]
fn a_guest_becomes_an_account_while_it_plays() {
    scenario(async |cluster| {
        let (connector, _bob) = (cluster.connector(), cluster.join("bob").await);
        let guest = connector
            .play(Account::guest(), Some("pilot"))
            .await
            .unwrap();
        let key = guest.guest_key().unwrap().clone();
        let reset = r#"POST /account/reset {"name": "pilot"}"#;
        cluster.assert_refused(reset, 409, "no password").await;

        let mut login = connector.log_in().await.unwrap();
        login.returning_guest(&key).await.unwrap();
        assert_refused(
            login.change_password("", "new", None).await,
            Refusal::NoPassword,
        );
        assert_refused(login.upgrade("Bob", "mine").await, Refusal::AccountTaken);
        for _ in 0..2 {
            login.upgrade("ada", "mine").await.unwrap();
        }
        assert_refused(login.upgrade("eve", "mine").await, Refusal::NotAGuest);

        guest.give("bob", 5).await;
        let by_key = connector.play(Account::returning_guest(key), None).await;
        assert_refused(by_key, Refusal::WrongCredentials);
        assert_eq!(
            connector.play(ada("mine"), None).await.unwrap().credits(),
            Some(95)
        );
    });
}

#[test]
fn a_player_exports_an_account_and_erases_it_while_online() {
    scenario(async |cluster| {
        let (connector, bob) = (cluster.connector(), cluster.join("bob").await);
        let spare = connector.play(ada("mine"), Some("spare")).await.unwrap();
        spare.log_out().await.unwrap();
        let client = connector.play(ada("mine"), Some("main")).await.unwrap();
        client.give("bob", 5).await;
        bob.give("spare", 30).await;

        let mut login = sign_in(cluster, "ada", "mine").await.unwrap();
        let text = login.export_account().await.unwrap();
        let export: Value = text.parse().unwrap();
        assert_eq!(
            export,
            cluster.admin("GET /account/export?name=ada").await[0]
        );
        let [spare, main] = [0, 1].map(|index| &export["characters"][index]);
        assert_eq!(main["components"]["Wallet"], json!({ "credits": 95 }));
        assert_eq!(spare["letters"][0]["value"]["credits"], 30);
        assert!(!text.contains("argon2"));

        assert_refused(
            login.erase_account("wrong").await,
            Refusal::WrongCredentials,
        );
        login.erase_account("mine").await.unwrap();

        assert_eq!(client.closed().await.reason, CloseReason::Kicked);
        sleep(2 * SECOND).await;
        assert_eq!(bob.credits(), Some(105));
        let repeat = cluster
            .admin(r#"POST /account/erase {"name": "Ada"}"#)
            .await;
        assert_eq!(
            repeat,
            [json!({ "account": export["account"], "repeated": true })]
        );
        let misspelt = r#"POST /account/erase {"name": "adda"}"#;
        cluster.assert_refused(misspelt, 404, "adda").await;
        assert_eq!(cluster.join_as("ada", "main").await.credits(), Some(100));
    });
}

#[test]
fn an_erasure_waits_for_a_world_whose_space_has_died() {
    scenario(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        cluster.kill_space_of(&ada).await;
        cluster
            .admin(r#"POST /account/erase {"name": "ada"}"#)
            .await;
        ada.closed().await;
        bob.play_for(2 * SECOND).await;
        assert_eq!((bob.names(), cluster.held().await), (vec!["bob".into()], 1));
    });
}

#[test]
fn the_desk_sees_renames_and_moves_a_character_online_or_not() {
    scenario(async |cluster| {
        let (ada, _bob) = cluster.ada_and_bob().await;
        ada.give("bob", 5).await;
        ada.enter("field", "").await.unwrap();
        ada.walk_to(2.5, 1.5).await;
        ada.note(7).await;
        sleep(2 * SECOND).await;
        let online = cluster.admin("GET /character?name=ADA").await.remove(0);
        let components = &online["components"];
        assert_eq!(components["Journal"], json!({ "entries": [7] }));
        assert_eq!(
            components["Position"],
            json!({ "x": 2.5, "y": 0.0, "z": 1.5 })
        );
        assert_eq!(online["world"], ada.world().to_string());

        for (request, status, cause) in [
            (
                r#"POST /character/rename {"name": "ada", "new_name": "BOB"}"#,
                409,
                "is taken",
            ),
            (
                r#"POST /character/rename {"name": "ada", "new_name": " "}"#,
                400,
                "empty",
            ),
            (
                r#"POST /character/move {"name": "ada", "map": "cave"}"#,
                400,
                "dungeon",
            ),
            (
                r#"POST /character/move {"name": "ada", "map": "moon"}"#,
                404,
                "moon",
            ),
            ("GET /character?name=eve", 404, "eve"),
        ] {
            cluster.assert_refused(request, status, cause).await;
        }
        assert!(!ada.is_closed());
        cluster
            .admin(r#"POST /character/rename {"name": "ada", "new_name": "Eve"}"#)
            .await;
        assert!(ada.closed().await.message.contains("Eve"));

        // What a removed plugin has saved is still shown.
        cluster.admin("DELETE /plugins/journal").await;
        let offline = cluster.admin("GET /character?name=eve").await.remove(0);
        assert_eq!(offline["components"]["Journal"], components["Journal"]);
        assert_eq!(offline["world"], Value::Null);

        let eve = cluster.join_as("ada", "eve").await;
        eve.enter("cave", "").await.unwrap();
        cluster
            .admin(r#"POST /character/move {"name": "eve", "map": "field"}"#)
            .await;
        let eve = cluster.join_as("ada", "eve").await;
        assert_eq!(
            (&*eve.map(), eve.position()),
            ("field", Some(Point::new(1.5, 1.5)))
        );
        assert_eq!((eve.names(), eve.credits()), (vec!["Eve".into()], Some(95)));
    });
}

async fn load_script(cluster: &Cluster, source: &str) {
    let body = json!({ "source": source });
    cluster.admin(&format!("PUT /plugins/test {body}")).await;
}

#[test]
fn a_new_password_is_no_way_out_of_a_fight_but_the_desk_is_not_vetoed() {
    scenario(async |cluster| {
        load_script(
            cluster,
            "on.logout(function() return 'you are in combat' end)",
        )
        .await;
        let (thief, bob) = (
            BareClient::join(cluster, "ada").await,
            cluster.join("bob").await,
        );
        let made = cluster
            .admin(r#"POST /account/reset {"name": "ada"}"#)
            .await;
        let mut login = cluster.connector().log_in().await.unwrap();
        let code = made[0]["code"].as_str().unwrap();
        login.reset_password(code, "new").await.unwrap();

        assert_eq!(thief.closed().await.reason, CloseReason::Kicked);
        let resumed = BareClient::resume(cluster, &thief.ticket, u32::MAX).await;
        assert_eq!(resumed.err().unwrap().reason, CloseReason::LoginEnded);
        sleep(GRACE * 2).await;
        assert_eq!(bob.names().len(), 2);

        let client = cluster.connector().play(ada("new"), None).await.unwrap();
        sleep(10 * SECOND).await;
        login.change_password("new", "newer", None).await.unwrap();
        assert_eq!(client.closed().await.reason, CloseReason::Kicked);
        assert_eq!(cluster.held().await, 2);
        cluster
            .admin(r#"POST /character/move {"name": "bob"}"#)
            .await;
        login.erase_account("newer").await.unwrap();
        assert_eq!(cluster.held().await, 0);
    });
}

#[test]
fn followers_and_a_scripts_components_are_shown_exported_and_moved() {
    scenario(async |cluster| {
        let script = "
            define.component('Karma', { points = 'integer' })
            define.component('Pet', { tricks = { 'string' } }, { audience = 'in_range' })
            on.join(function(player, cause)
                if cause ~= 'first' then return end
                world.set(player, 'Karma', { points = 3 })
                local pet = { Pet = { tricks = { 'sit' } }, Position = { x = 3.5, z = 2.5 } }
                world.follow(world.spawn(`pet of {player}`, pet), player)
            end)";
        load_script(cluster, script).await;
        let client = cluster.join("ada").await;
        sleep(2 * SECOND).await;
        let shown = cluster.admin("GET /character?name=ada").await.remove(0);
        let pet = &shown["followers"][0];
        assert_eq!(shown["components"]["Karma"], json!({ "points": 3 }));
        assert_eq!(pet["components"]["Pet"], json!({ "tricks": ["sit"] }));
        assert_eq!(pet["components"]["Position"]["x"], 3.5);
        assert_eq!([&shown["undecoded"], &pet["undecoded"]], [&json!([]); 2]);
        let export = cluster.admin("GET /account/export?name=ada").await;
        assert_eq!(export[0]["characters"][0]["followers"], shown["followers"]);

        cluster
            .admin(r#"POST /character/move {"name": "ada", "map": "field"}"#)
            .await;
        client.closed().await;
        let client = cluster.join("ada").await;
        sleep(SECOND).await;
        let id = NetId(pet["id"].as_str().unwrap().parse().unwrap());
        let place = client.view(|view| Some(view.entity(id)?.pose()?.point()));
        assert_eq!(place, Some(Point::new(1.5, 1.5)));

        cluster.admin("DELETE /plugins/test").await;
        let shown = cluster.admin("GET /character?name=ada").await.remove(0);
        assert_eq!(
            shown["followers"][0]["undecoded"][0]["name"],
            "evershard.luau.Pet"
        );
    });
}

#[test]
fn a_role_counts_from_when_it_is_given_until_it_is_taken() {
    scenario(async |cluster| {
        let mut ada = cluster.join("ada").await;
        for (enabled, outcome) in [
            (true, CallOutcome::Applied),
            (false, CallOutcome::Refused("that needs the role gm".into())),
        ] {
            let change = json!({ "name": "ada", "role": "gm", "enabled": enabled });
            cluster.admin(&format!("POST /account/role {change}")).await;
            assert_eq!(ada.closed().await.reason, CloseReason::Kicked);
            ada = cluster.join_at("ada", "cave", "").await;
            let call = ada.call(&Summon {}).unwrap();
            assert_eq!(ada.outcome(call).await.unwrap(), outcome);
        }
    });
}
