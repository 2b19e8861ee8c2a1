//! What tells a store from another, and from a copy of itself.

use super::*;

on_each_store! {
    a_store_keeps_its_id,
    a_listed_dbmgr_is_found_through_another,
}

async fn store_id(db: &Db) -> StoreId {
    db.directly(async |tx| tx.store_id().await).await
}

async fn set_listed(db: &Db, node: u64, listed: bool) {
    let list = async |tx: &mut dyn Tables| tx.set_dbmgr_listed(NodeId(node), listed).await;
    db.directly(list).await;
}

async fn a_store_keeps_its_id(db: Db) {
    let id = store_id(&db).await;
    assert!((1..1 << 63).contains(&id.0));
    assert_eq!(store_id(&db.restart().await).await, id);
}

async fn a_listed_dbmgr_is_found_through_another(db: Db) {
    let other = db.another().await;
    let finds = async |node| other.call(FindDbmgr { node }).await.found;
    set_listed(&db, 5, true).await;
    set_listed(&db, 5, true).await;
    assert_eq!((finds(5).await, finds(6).await), (true, false));
    set_listed(&db, 5, false).await;
    assert!(!finds(5).await);
}

#[tokio::test]
async fn each_store_of_version_1_gets_an_id_of_its_own_which_its_copy_has() {
    for (one, other) in Db::released().await.into_iter().zip(Db::released().await) {
        assert_ne!(store_id(&one).await, store_id(&other).await);
        assert_eq!(one.find_account("ada").await.unwrap().id, 1);

        let to = Url::sqlite();
        copy_store(one.url(), &to).await.unwrap();
        // With another seed, so that it draws other account ids.
        let copy = Db::start(open_store(&to).await.unwrap(), 2).await;
        assert_eq!(store_id(&copy).await, store_id(&one).await);
        set_listed(&one, 5, true).await;
        assert!(!copy.call(FindDbmgr { node: 5 }).await.found);
        assert_ne!(one.account("lost").await, copy.account("newcomer").await);
    }
}
