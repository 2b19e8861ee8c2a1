use evershard_protocol::Random;
use evershard_store::services::leaderboards::tables::Board;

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
        board: BOARD.into(),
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

fn reading(ranking: Ranking, count: u32, around: Option<Claim>) -> ReadStandings {
    ReadStandings {
        board: BOARD.into(),
        ranking: ranking.into(),
        count,
        around: around.map_or(0, |it| it.character),
    }
}

/// Such as `1 ada 5, 2 bob 3`.
async fn standings(db: &Db, ranking: Ranking, count: u32, around: Option<Claim>) -> String {
    let rows = db
        .call(reading(ranking, count, around))
        .await
        .rows
        .into_iter();
    let rows = rows.map(|row| format!("{} {} {}", row.rank, row.name, row.score));
    rows.collect::<Vec<_>>().join(", ")
}

async fn a_score_counts_once_and_only_from_the_world_that_holds_its_character(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let mut belt = db.world("belt").await;
    let sum = |value| score(ada, Ranking::Sum, value);
    let commit = harbor.next(sum(1));
    db.call(commit.clone()).await;
    db.call(commit).await;
    db.commit(&mut belt, sum(10)).await;
    let mut successor = db.load(harbor.id).await.0;
    db.call(harbor.next(sum(100))).await;
    db.commit(&mut successor, (sum(1000), release(ada, 0)))
        .await;
    assert_eq!(standings(&db, Ranking::Sum, 10, None).await, "1 ada 1001");

    db.delete(ada).await;
    assert_eq!(standings(&db, Ranking::Sum, 10, None).await, "");
}

async fn scores_combine_as_their_board_says(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let rankings = [Ranking::Highest, Ranking::Lowest, Ranking::Sum];
    for value in [3, -2, i64::MAX, 7] {
        let scores = rankings.map(|ranking| score(ada, ranking, value));
        db.commit(&mut harbor, scores.to_vec()).await;
    }
    for (ranking, best) in rankings.into_iter().zip([i64::MAX, -2, i64::MAX]) {
        let top = standings(&db, ranking, 1, None).await;
        assert_eq!(top, format!("1 ada {best}"));
    }
}

async fn equal_scores_share_a_rank_at_the_top_and_around_anyone(db: Db) {
    let (mut harbor, mut players) = (db.world("harbor").await, Vec::new());
    for (name, value) in [("a", -1), ("b", 5), ("c", 5), ("d", 5), ("e", 8), ("f", 9)] {
        let player = db.player(name).await;
        db.enter(&mut harbor, player).await;
        let scores = [Ranking::Highest, Ranking::Lowest].map(|it| score(player, it, value));
        db.commit(&mut harbor, scores.to_vec()).await;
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
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let bob = db.player("bob").await;
    db.enter(&mut harbor, bob).await;
    let rankings = [Ranking::Highest, Ranking::Lowest];
    for (hour, player) in (1..).zip([bob, ada, bob]) {
        db.dbmgr.node().clock.set(Duration::from_secs(hour * 3600));
        let scores = rankings.map(|ranking| score(player, ranking, 5));
        db.commit(&mut harbor, scores.to_vec()).await;
    }
    for ranking in rankings {
        for around in [None, Some(ada), Some(bob)] {
            assert_eq!(standings(&db, ranking, 2, around).await, "1 bob 5, 1 ada 5");
        }
    }
}

/// How many sums on a board are higher than this.
pub async fn higher_sums(db: &Db, board: &str, score: i64) -> u64 {
    let (name, ranking) = (board.into(), Ranking::Sum);
    let board = Board { name, ranking };
    db.directly(async |tx| tx.better_scores(&board, score).await)
        .await
}

/// Scores of every magnitude and both signs, with ties.
async fn ranks_are_exact_before_and_after_changes_are_counted(db: Db) {
    let (mut harbor, mut players) = (db.world("harbor").await, Vec::new());
    for index in 0..24 {
        players.push((db.player(&index.to_string()).await, 0_i64));
    }
    let claims: Vec<_> = players.iter().map(|it| it.0).collect();
    db.commit(&mut harbor, claims).await;
    let random = Random::from_seed(1);
    for round in 0..6 {
        let scores = players.iter_mut().map(|(player, total)| {
            let shift = [0, 20, 47, 55, 62, 63][random.below(6) as usize];
            let target = (i64::from_le_bytes(random.bytes()) >> shift) / 2;
            let change = target - std::mem::replace(total, target);
            score(*player, Ranking::Sum, change)
        });
        db.commit(&mut harbor, Vec::from_iter(scores)).await;
        let (gone, _) = players.pop().unwrap();
        db.release(&mut harbor, gone, 0).await;
        db.delete(gone).await;
        if round % 2 == 1 {
            db.sweep(0).await;
        }
        for (player, _) in &players {
            let rows = db.call(reading(Ranking::Sum, 7, Some(*player))).await.rows;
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
    for db in Db::released().await {
        assert_eq!(higher_sums(&db, "asteroid_kills", 1).await, 1);
        assert_eq!(higher_sums(&db, "asteroid_kills", 2).await, 0);
    }
}

async fn a_ranking_of_a_newer_build_is_refused(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let (ranking, known) = (99, score(ada, Ranking::Highest, 5));
    let commit = harbor.next(Score { ranking, ..known });
    let error = db.failure(&commit).await;
    assert!(error.contains("needs a newer dbmgr"), "{error}");
    let read = ReadStandings {
        ranking,
        ..ReadStandings::default()
    };
    db.failure(&read).await;
}

async fn an_accounts_entries_come_with_whichever_character_enters(db: Db) {
    let (ada, mut harbor) = db.player_in("ada", "harbor").await;
    let twin = db.character(ada.account, "twin").await;
    let (bob, mut belt) = (db.player("bob").await, db.world("belt").await);
    let first = (entry(ada, "bank", 1), entry(ada, "gone", 2));
    db.commit(&mut harbor, first).await;
    db.commit(&mut belt, entry(ada, "forged", 3)).await;
    let last = (entry(ada, "bank", 4), entry(ada, "gone", 0));
    let swap = (release(ada, 0), (twin, bob));
    let verdicts = db.commit(&mut harbor, (last, swap)).await.into_iter();
    let held = verdicts.map(|it| it.character.unwrap().account_entries);
    let bank = Vec::from_iter(entry(ada, "bank", 4).entry);
    assert_eq!(held.collect::<Vec<_>>(), [bank.clone(), Vec::new()]);
    let (_, loaded) = db.load(harbor.id).await;
    assert_eq!(loaded.characters[0].account_entries, bank);
}
