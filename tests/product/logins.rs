//! Tokens, tickets, and which connection wins an account.

use bytes::Bytes;
use evershard::client::{CloseReason, Closed, Pass, Point};
use evershard_gateway::login;

use crate::scenario::*;

async fn refusal(cluster: &Cluster, pass: Pass) -> Option<CloseReason> {
    cluster.connector().enter(pass).await.err()?.close_reason()
}

fn reason(entered: Result<BareClient, Closed>) -> Option<CloseReason> {
    entered.err().map(|closed| closed.reason)
}

#[test]
fn a_token_works_once() {
    scenario(async |cluster| {
        let pass = cluster.pass("ada").await;
        let ada = cluster.connector().enter(pass.clone()).await.unwrap();
        assert_eq!(refusal(cluster, pass).await, Some(CloseReason::BadToken));
        ada.note(1).await;
    });
}

#[test]
fn a_token_expires() {
    scenario(async |cluster| {
        let pass = cluster.pass("ada").await;
        sleep(login::Settings::default().token_lifetime + SECOND).await;
        assert_eq!(refusal(cluster, pass).await, Some(CloseReason::BadToken));
        assert_eq!(cluster.held().await, 0);
    });
}

#[test]
fn an_empty_truncated_or_padded_token_fails_and_does_not_spend_the_real_one() {
    scenario(async |cluster| {
        let pass = cluster.pass("ada").await;
        let real = &pass.token[..];
        for token in [
            &[],
            &real[..1],
            &real[..real.len() - 1],
            &[real, &[0]].concat()[..],
        ] {
            let wrong = Pass::from_parts(Bytes::copy_from_slice(token), pass.game.clone());
            assert_eq!(refusal(cluster, wrong).await, Some(CloseReason::BadToken));
        }
        assert_eq!(refusal(cluster, pass).await, None);
    });
}

#[test]
fn a_second_login_takes_the_character_over_and_the_first_is_told_why() {
    scenario(async |cluster| {
        let (first, bob) = cluster.ada_and_bob().await;
        first.walk_to(3.5, 4.5).await;
        first.note(1).await;

        let second = cluster.join("ada").await;

        let closed = first.closed().await;
        assert_eq!(closed.reason, CloseReason::Displaced);
        assert!(closed.message.contains("somewhere else"), "{closed}");
        assert_eq!(second.position(), Some(Point::new(3.5, 4.5)));
        assert_eq!(second.journal(), [1]);
        assert_eq!(bob.names(), ["ada", "bob"]);
        assert_eq!(cluster.held().await, 2);
    });
}

#[test]
fn a_login_with_another_character_has_the_first_saved_and_released() {
    scenario(async |cluster| {
        let (first, bob) = cluster.ada_and_bob().await;
        first.note(1).await;

        let second = cluster.join_as("ada", "eve").await;

        assert_eq!(first.closed().await.reason, CloseReason::Displaced);
        eventually(async || bob.names(), ["bob", "eve"]).await;
        assert_eq!(cluster.held().await, 2);
        assert_eq!(second.journal(), [0; 0]);
        assert_eq!(cluster.join("ada").await.journal(), [1]);
    });
}

#[test]
fn another_character_does_not_inherit_the_dungeon_of_the_one_that_it_displaces() {
    scenario(async |cluster| {
        let first = cluster.join_at("ada", "cave", "").await;

        let second = cluster.join_as("ada", "eve").await;

        assert_eq!(first.closed().await.reason, CloseReason::Displaced);
        assert_eq!(second.map(), "town");
        assert_eq!(cluster.held().await, 1);
    });
}

#[test]
fn an_earlier_login_that_arrives_later_loses() {
    scenario(async |cluster| {
        let (earlier, later) = (cluster.pass("ada").await, cluster.pass("ada").await);
        let ada = cluster.connector().enter(later).await.unwrap();

        assert_eq!(
            refusal(cluster, earlier).await,
            Some(CloseReason::Displaced)
        );
        ada.note(1).await;
    });
}

#[test]
fn of_logins_that_race_for_one_account_the_last_issued_stays() {
    scenario(async |cluster| {
        let mut passes = Vec::new();
        for _ in 0..6 {
            passes.push(cluster.pass("ada").await);
        }
        let (last, connector) = (passes.pop().unwrap(), cluster.connector());
        passes.insert(2, last);

        let racing = passes.into_iter().map(|pass| connector.enter(pass));
        let mut clients = futures_util::future::join_all(racing).await;

        clients.remove(2).unwrap().note(1).await;
        for loser in clients {
            let reason = match loser {
                Ok(client) => Some(client.closed().await.reason),
                Err(error) => error.close_reason(),
            };
            assert_eq!(reason, Some(CloseReason::Displaced));
        }
        assert_eq!(cluster.held().await, 1);
    });
}

#[test]
fn within_a_login_the_higher_attempt_wins() {
    scenario(async |cluster| {
        let first = BareClient::join(cluster, "ada").await;

        let third = BareClient::resume(cluster, &first.ticket, 2).await.unwrap();
        let second = BareClient::resume(cluster, &first.ticket, 1).await;

        assert_eq!(first.closed().await.reason, CloseReason::Displaced);
        assert_eq!(reason(second), Some(CloseReason::Displaced));
        assert_eq!(third.log_out().await.reason, CloseReason::LoggedOut);
    });
}

#[test]
fn a_ticket_is_worthless_after_logout() {
    scenario(async |cluster| {
        let ada = BareClient::join(cluster, "ada").await;
        assert_eq!(ada.log_out().await.reason, CloseReason::LoggedOut);

        let again = BareClient::resume(cluster, &ada.ticket, 1).await;

        assert_eq!(reason(again), Some(CloseReason::LoginEnded));
        assert_eq!(cluster.held().await, 0);
    });
}

#[test]
fn a_ticket_is_worthless_after_displacement_whatever_its_attempt_and_wherever_the_world_goes() {
    for character in ["ada", "eve"] {
        scenario(async |cluster| {
            let old = BareClient::join(cluster, "ada").await;
            let try_old = async || reason(BareClient::resume(cluster, &old.ticket, u32::MAX).await);
            let new = cluster.join_as("ada", character).await;
            assert_eq!(try_old().await, Some(CloseReason::Displaced));

            new.take_views();
            cluster.kill_space_of(&new).await;
            assert_eq!(try_old().await, Some(CloseReason::Displaced));
            eventually(async || new.take_views(), 1).await;

            new.log_out().await.unwrap();
            assert_eq!(try_old().await, Some(CloseReason::LoginEnded));
        });
    }
}

#[test]
fn creation_bytes_reach_the_game_and_its_summary_reaches_the_character_list() {
    scenario(async |cluster| {
        let mut login = cluster.sign_in("ada").await;
        let created = login.create_character("Ada", b"pilot").await.unwrap();
        assert_eq!(created.summary, "");

        let pass = login.select(created.id).await.unwrap();
        let ada = cluster.connector().enter(pass).await.unwrap();
        ada.log_out().await.unwrap();

        let listed = cluster.sign_in("ada").await.characters().await.unwrap();
        assert_eq!(listed[0].summary, "level 1 pilot");
    });
}

#[test]
fn the_game_refuses_creation_bytes_at_first_entry_in_its_own_words() {
    scenario(async |cluster| {
        let mut login = cluster.sign_in("ada").await;
        let created = login.create_character("Ada", b"wizard").await.unwrap();

        let pass = login.select(created.id).await.unwrap();
        let error = cluster.connector().enter(pass).await.unwrap_err();

        assert_eq!(error.close_reason(), Some(CloseReason::CharacterRefused));
        assert!(error.to_string().contains("no wizards"), "{error}");
        let mut login = cluster.sign_in("ada").await;
        assert_eq!(login.characters().await.unwrap().len(), 0);
        let pilot = account("ada").with_creation("pilot");
        cluster.connector().play(pilot, None).await.unwrap();
    });
}
