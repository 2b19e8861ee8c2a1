use std::time::Duration;

use evershard_protocol::Random;
use evershard_store::records::Board;

use super::*;

on_each_store! {
    a_score_counts_once_and_only_from_the_world_that_holds_its_character,
    scores_combine_as_their_board_says,
    equal_scores_share_a_rank_at_the_top_and_around_anyone,
    of_equal_scores_the_first_to_be_reached_comes_first,
    ranks_are_exact_before_and_after_changes_are_counted,
    a_ranking_of_a_newer_build_is_refused,
    an_accounts_entries_come_with_whichever_character_enters,
}

pub fn score(player: Claim, ranking: Ranking, value: i64) -> Score {
    Score {
        board: "one name for all".into(),
        ranking: ranking.into(),
        character: player.character,
        value,
    }
}

pub fn entry(player: Claim, key: &str, version: u64) -> EntryWrite {
    EntryWrite {
        character: player.character,
        entry: Some(AccountEntry {
            key: key.into(),
            version,
            kind: format!("game.Version{version}"),
            data: version.to_string().into(),
        }),
    }
}

fn scoring(scores: Vec<Score>) -> impl FnOnce(&mut Commit) {
    |commit| commit.ledger.get_or_insert_default().scores = scores
}

/// Such as `1 ada 5, 2 bob 3`.
async fn standings(db: &Db, ranking: Ranking, count: u32, around: Option<Claim>) -> String {
    let read = ReadStandings {
        board: "one name for all".into(),
        ranking: ranking.into(),
        count,
        around: around.map_or(0, |it| it.character),
    };
    let rows = db.call(read).await.rows.into_iter();
    let rows = rows.map(|row| format!("{} {} {}", row.rank, row.name, row.score));
    rows.collect::<Vec<_>>().join(", ")
}

async fn a_score_counts_once_and_only_from_the_world_that_holds_its_character(db: Db) {
    let ada = db.player("ada").await;
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    db.enter(&mut harbor, ada).await;
    let sum = |value| scoring(vec![score(ada, Ranking::Sum, value)]);
    let commit = harbor.next(sum(1));
    db.call(commit.clone()).await;
    db.call(commit).await;
    db.commit(&mut belt, sum(10)).await;
    let mut successor = db.load(harbor.id).await.0;
    db.call(harbor.next(sum(100))).await;
    db.commit(&mut successor, |commit| {
        sum(1000)(commit);
        commit.releases.push(release(ada, 0));
    })
    .await;
    assert_eq!(standings(&db, Ranking::Sum, 10, None).await, "1 ada 1001");

    let Claim {
        account, character, ..
    } = ada;
    db.call(DeleteCharacter { account, character }).await;
    assert_eq!(standings(&db, Ranking::Sum, 10, None).await, "");
}

async fn scores_combine_as_their_board_says(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    db.enter(&mut harbor, ada).await;
    let rankings = [Ranking::Highest, Ranking::Lowest, Ranking::Sum];
    for value in [3, -2, i64::MAX, 7] {
        let scores = rankings.map(|ranking| score(ada, ranking, value));
        db.commit(&mut harbor, scoring(scores.into())).await;
    }
    for (ranking, best) in rankings.into_iter().zip([i64::MAX, -2, i64::MAX]) {
        assert_eq!(
            standings(&db, ranking, 1, None).await,
            format!("1 ada {best}")
        );
    }
}

async fn equal_scores_share_a_rank_at_the_top_and_around_anyone(db: Db) {
    let (mut harbor, mut players) = (db.world("harbor").await, Vec::new());
    for (name, value) in [("a", -1), ("b", 5), ("c", 5), ("d", 5), ("e", 8), ("f", 9)] {
        let player = db.player(name).await;
        db.enter(&mut harbor, player).await;
        let scores = [Ranking::Highest, Ranking::Lowest].map(|it| score(player, it, value));
        db.commit(&mut harbor, scoring(scores.into())).await;
        players.push(player);
    }
    players.push(db.player("unranked").await);
    for (ranking, count, around, expected) in [
        (Ranking::Highest, 4, None, "1 f 9, 2 e 8, 3 b 5, 3 c 5"),
        (Ranking::Lowest, 2, None, "1 a -1, 2 b 5"),
        (Ranking::Highest, 3, Some(3), "3 c 5, 3 d 5, 6 a -1"),
        (Ranking::Lowest, 3, Some(3), "2 c 5, 2 d 5, 5 e 8"),
        (Ranking::Highest, 3, Some(5), "1 f 9, 2 e 8, 3 b 5"),
        (Ranking::Highest, 3, Some(0), "3 c 5, 3 d 5, 6 a -1"),
        (Ranking::Highest, 1, Some(2), "3 c 5"),
        (Ranking::Highest, 3, Some(6), ""),
    ] {
        let around = around.map(|index: usize| players[index]);
        assert_eq!(standings(&db, ranking, count, around).await, expected);
    }
}

async fn of_equal_scores_the_first_to_be_reached_comes_first(db: Db) {
    let (mut harbor, ada, bob) = (
        db.world("harbor").await,
        db.player("ada").await,
        db.player("bob").await,
    );
    db.enter(&mut harbor, ada).await;
    db.enter(&mut harbor, bob).await;
    let rankings = [Ranking::Highest, Ranking::Lowest];
    for (hour, player) in (1..).zip([bob, ada, bob]) {
        db.dbmgr.node().clock.set(Duration::from_secs(hour * 3600));
        let scores = rankings.map(|ranking| score(player, ranking, 5));
        db.commit(&mut harbor, scoring(scores.into())).await;
    }
    for ranking in rankings {
        for around in [None, Some(ada), Some(bob)] {
            assert_eq!(standings(&db, ranking, 2, around).await, "1 bob 5, 1 ada 5");
        }
    }
}

pub async fn better_scores(db: &Db, ranking: Ranking, score: i64) -> u64 {
    let name = "one name for all".into();
    let (board, mut snapshot) = (Board { name, ranking }, db.store.snapshot().await.unwrap());
    (snapshot.services().better_scores(&board, score).await).unwrap()
}

/// Scores of every magnitude and both signs, with ties.
async fn ranks_are_exact_before_and_after_changes_are_counted(db: Db) {
    let (mut harbor, mut players) = (db.world("harbor").await, Vec::new());
    for index in 0..24 {
        players.push((db.player(&index.to_string()).await, 0_i64));
    }
    (db.commit(&mut harbor, |c| {
        c.claims.extend(players.iter().map(|it| it.0))
    }))
    .await;
    let random = Random::from_seed(1);
    for round in 0..6 {
        let scores = players.iter_mut().map(|(player, total)| {
            let shift = [0, 20, 47, 55, 62, 63][random.below(6) as usize];
            let target = (i64::from_le_bytes(random.bytes()) >> shift) / 2;
            let change = target - std::mem::replace(total, target);
            score(*player, Ranking::Sum, change)
        });
        db.commit(&mut harbor, scoring(scores.collect())).await;
        let (gone, _) = players.pop().unwrap();
        db.release(&mut harbor, gone, 0).await;
        let (account, character) = (gone.account, gone.character);
        db.call(DeleteCharacter { account, character }).await;
        if round % 2 == 1 {
            db.sweep(0).await;
        }
        for (player, _) in &players {
            let read = ReadStandings {
                board: "one name for all".into(),
                ranking: Ranking::Sum.into(),
                count: 7,
                around: player.character,
            };
            let rows = db.call(read).await.rows;
            assert_eq!(rows.len(), 7);
            for row in rows {
                let better = players.iter().filter(|(_, total)| *total > row.score);
                assert_eq!(row.rank, better.count() as u64 + 1, "{row:?}");
            }
        }
    }
}

#[tokio::test]
async fn the_scores_of_schema_1_are_ranked() {
    let check = async |db: Db| {
        let (name, ranking) = ("asteroid_kills".into(), Ranking::Sum);
        let (board, mut snapshot) = (Board { name, ranking }, db.store.snapshot().await.unwrap());
        assert_eq!(
            snapshot.services().better_scores(&board, 1).await.unwrap(),
            1
        );
        assert_eq!(
            snapshot.services().better_scores(&board, 2).await.unwrap(),
            0
        );
    };
    check(identity::sqlite_of_version_1().await).await;
    #[cfg(feature = "postgres")]
    check(identity::postgres_of_version_1(&evershard_test_servers::Postgres::shared()).await).await;
}

async fn a_ranking_of_a_newer_build_is_refused(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    db.enter(&mut harbor, ada).await;
    let (ranking, known) = (99, score(ada, Ranking::Highest, 5));
    let commit = harbor.next(scoring(vec![Score { ranking, ..known }]));
    let error = db.caller.call(&commit).await.unwrap_err();
    assert!(error.to_string().contains("needs a newer dbmgr"), "{error}");
    let read = ReadStandings {
        ranking,
        ..ReadStandings::default()
    };
    assert!(db.caller.call(&read).await.is_err());
}

async fn an_accounts_entries_come_with_whichever_character_enters(db: Db) {
    let ada = db.player("ada").await;
    let (twin, bob) = (
        db.character(ada.account, "twin").await,
        db.player("bob").await,
    );
    let (mut harbor, mut belt) = (db.world("harbor").await, db.world("belt").await);
    let writing = |writes: Vec<EntryWrite>| {
        |commit: &mut Commit| commit.ledger.get_or_insert_default().entry_writes = writes
    };
    db.enter(&mut harbor, ada).await;
    (db.commit(
        &mut harbor,
        writing(vec![entry(ada, "bank", 1), entry(ada, "gone", 2)]),
    ))
    .await;
    (db.commit(&mut belt, writing(vec![entry(ada, "forged", 3)]))).await;
    let verdicts = db.commit(&mut harbor, |commit| {
        writing(vec![entry(ada, "bank", 4), entry(ada, "gone", 0)])(commit);
        commit.releases.push(release(ada, 0));
        commit.claims = vec![twin, bob];
    });
    let held = verdicts
        .await
        .into_iter()
        .map(|it| it.character.unwrap().account_entries);
    let bank = Vec::from_iter(entry(ada, "bank", 4).entry);
    assert_eq!(held.collect::<Vec<_>>(), [bank.clone(), Vec::new()]);
    assert_eq!(
        db.load(harbor.id).await.1.characters[0].account_entries,
        bank
    );
}
