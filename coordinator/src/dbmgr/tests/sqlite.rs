//! What only SQLite can show.

use super::{commits::until_queued, *};

#[tokio::test]
async fn a_commit_that_fails_leaves_nothing_and_spares_its_group() {
    let db = Db::on_sqlite().await;
    let ada = db.player("ada").await;
    let mut commits = Vec::new();
    for index in 0..7 {
        let mut world = db.world(&format!("map {index}")).await;
        commits.push(world.next(mine(1)));
    }
    commits[4].claims.push(ada);
    let trigger = "CREATE TRIGGER fault BEFORE UPDATE ON accounts
                   BEGIN SELECT RAISE(ABORT, 'a fault'); END";
    db.url().execute(trigger).await;

    let busy = db.store.begin().await.unwrap();
    let answers = join_all(commits.iter().map(|commit| db.caller.call(commit)));
    let (answers, ()) = join(answers, async {
        until_queued(&db, commits.len()).await;
        drop(busy);
    })
    .await;
    for (index, (commit, answer)) in commits.iter().zip(answers).enumerate() {
        assert_eq!(answer.is_ok(), index != 4);
        let saved = db.entities(commit.world).await.len();
        assert_eq!(saved, usize::from(index != 4));
    }
    assert_eq!(db.whereabouts(ada).await.holder, 0);
}

#[tokio::test]
async fn a_newer_schema_is_refused() {
    let db = Db::on_sqlite().await;
    let later =
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 VALUES (999, 'later', true, x'', 0)";
    db.url().execute(later).await;
    db.dbmgr.stop().await;
    let error = open_store(db.url()).await.err();
    let error = error.unwrap().to_string();
    assert!(error.contains("newer Evershard: it has schema version 999"));
}

#[tokio::test]
async fn a_file_that_is_not_a_store_is_named_and_left_alone() {
    let file = Url::sqlite();
    let text = "not a database ".repeat(100);
    std::fs::write(&*file, &text).unwrap();
    let error = open_store(&file).await.err().unwrap();
    assert!(error.to_string().contains("store.db"));
    assert_eq!(std::fs::read_to_string(&*file).unwrap(), text);
}
