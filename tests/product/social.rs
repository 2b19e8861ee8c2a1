//! Parties, guilds, friends and the matchmaker on a cluster, through the Rust client's own methods.

use evershard::{
    client::{Client, RequestError, social::queue_status::Stage},
    social::*,
};
use serde_json::json;

use crate::scenario::*;

fn with_social(test: impl AsyncFnOnce(&mut Cluster)) {
    let game = (evershard::Game::new("social")
        .allow_enter(|_, _| Ok(()))
        .feature(Parties::default()))
    .feature(Guilds::default())
    .feature(Friends::default())
    .feature(Matchmaker::default().queue("duel", Queue::new("cave", 2, 1)));
    let game_spec = plugins::spec_of(game);
    let _ = run(
        default_run(),
        Config {
            game_spec,
            ..two_spaces()
        },
        test,
    );
}

fn names(contacts: Vec<Contact>) -> Vec<String> {
    contacts.into_iter().map(|it| it.name).collect()
}

async fn form_party(ada: &Client, bob: &Client) {
    ada.party().invite("bob").await.unwrap();
    eventually(async || names(bob.party().status().invited_by), ["ada"]).await;
    bob.party().accept("ada").await.unwrap();
    for member in [ada, bob] {
        eventually(async || member.party().status().members.len(), 2).await;
    }
}

#[test]
fn a_party_gets_a_copy_with_room_for_all_and_a_member_who_logs_in_follows_it() {
    with_social(async |cluster| {
        // `booth` takes two.
        let stranger = cluster.join_at("cy", "booth", "").await;
        let (ada, bob) = cluster.ada_and_bob().await;
        form_party(&ada, &bob).await;
        ada.enter("booth", "").await.unwrap();
        bob.enter("booth", "").await.unwrap();
        assert!(ada.world() == bob.world() && ada.world() != stranger.world());

        bob.log_out().await.unwrap();
        let bob = cluster.join("bob").await;
        eventually(async || bob.world(), ada.world()).await;
    });
}

#[test]
fn a_queue_outlives_its_space() {
    with_social(async |cluster| {
        let (ada, bob) = cluster.ada_and_bob().await;
        let refusal = RequestError::Refused("you are in no queue".into());
        assert_eq!(ada.matchmaker().cancel().await, Err(refusal));
        ada.matchmaker()
            .enter("duel", &[("mode", "hard")])
            .await
            .unwrap();
        eventually(async || ada.matchmaker().status().stage(), Stage::Waiting).await;

        let space_of_queue =
            async || cluster.admin("GET /actors").await.pop().unwrap_or_default()["space"].take();
        let first = space_of_queue().await;
        cluster.kill_space(first.as_str().unwrap().parse().unwrap());
        // Nobody writes to it meanwhile.
        eventually(
            async || ![json!(null), first.clone()].contains(&space_of_queue().await),
            true,
        )
        .await;

        bob.matchmaker()
            .enter("duel", &[("mode", "hard")])
            .await
            .unwrap();
        for player in [&ada, &bob] {
            eventually(
                async || player.matchmaker().status().stage(),
                Stage::Playing,
            )
            .await;
        }
        assert_eq!((ada.world(), &*ada.map()), (bob.world(), "cave"));
    });
}

#[test]
fn a_rename_shows_through_and_an_erasure_ends_friendships_and_memberships() {
    with_social(async |cluster| {
        let (ada, bob) = (
            cluster.join("ada").await,
            cluster.join_at("bob", "field", "").await,
        );
        form_party(&ada, &bob).await;
        ada.guild().create("Miners", true).await.unwrap();
        bob.guild().join("miners").await.unwrap();
        ada.friends().add("bob").await.unwrap();
        bob.friends().add("ada").await.unwrap();
        eventually(async || names(bob.friends().status().friends), ["ada"]).await;
        ada.friends().whisper("bob", "farewell").await.unwrap();
        assert_eq!(bob.next_rpc::<ChatLine>().await.unwrap().text, "farewell");
        ada.log_out().await.unwrap();

        let stored = cluster
            .admin("GET /account/export?name=ada")
            .await
            .remove(0);
        let relations = &stored["characters"][0]["components"]["Relations"];
        assert_eq!(relations["memberships"]["guild"]["name"], "Miners");
        assert_eq!(
            relations["friendships"][bob.view(|it| it.my_id()).to_string()]["state"],
            "FRIENDS"
        );

        let everywhere = async || {
            let roster = bob.guild().roster().await.unwrap().members.into_iter();
            sleep(SECOND / 2).await;
            [
                bob.friends().status().friends,
                bob.party().status().members,
                roster.filter_map(|it| it.contact).collect(),
            ]
            .map(|it| names(it).join(" "))
        };
        cluster
            .admin(r#"POST /character/rename {"name": "ada", "new_name": "Eve"}"#)
            .await;
        eventually(everywhere, ["Eve", "Eve bob", "Eve bob"]).await;

        cluster
            .admin(r#"POST /account/erase {"name": "ada"}"#)
            .await;
        eventually(everywhere, ["", "bob", "bob"]).await;
        eventually(async || bob.guild().status().rank, "leader").await;
        assert_eq!(
            bob.party().status().leader,
            bob.party().status().members[0].id
        );
        let stored = async || {
            cluster.admin("GET /character?name=bob").await[0]["components"]["Relations"]["friendships"].take()
        };
        eventually(stored, json!({})).await;
    });
}
