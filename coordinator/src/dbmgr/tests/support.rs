//! Roles, renaming, moving, and reading and erasing an account.

use character_changed::Result::*;
use evershard_protocol::{
    accounts::POSITION_SECTION,
    proto::accounts::{read_stored_account::Contents, *},
};

use super::*;

on_each_store! {
    roles_come_with_a_claim_and_with_a_load,
    a_character_at_rest_is_renamed_and_moved,
    an_erased_account_leaves_nothing_and_others_get_their_letters_back,
}

async fn stored(db: &Db, player: Claim) -> StoredAccount {
    let (account, contents) = (player.account, Some(Contents::All(true)));
    db.call(ReadStoredAccount { account, contents }).await
}

async fn roles_come_with_a_claim_and_with_a_load(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    for (role, enabled, result) in [
        ("gm", true, Done),
        ("tester", true, Done),
        ("gm", true, Done),
        ("artist", true, TooMany),
        ("tester", false, Done),
        ("artist", true, Done),
    ] {
        let change = SetRole {
            account: ada.account,
            role: role.into(),
            enabled,
            limit: 2,
        };
        assert_eq!(db.call(change).await.result(), result);
    }
    assert_eq!(db.enter(&mut harbor, ada).await.roles, ["artist", "gm"]);
    assert_eq!(
        db.load(harbor.id).await.1.characters[0].roles,
        ["artist", "gm"]
    );
}

async fn a_character_at_rest_is_renamed_and_moved(db: Db) {
    let (bill, (ada, mut belt)) = (db.player("Bill").await, db.player_in("ada", "belt").await);
    let (
        Claim {
            account, character, ..
        },
        wreck,
    ) = (ada, db.world("wreck").await);
    let writes = (
        write(ada, POSITION_SECTION, "in a wall"),
        write(ada, "wallet", "5"),
    );
    db.commit(&mut belt, (writes, posting(ada, "bill", "gem")))
        .await;
    let rename = async |name: &str| {
        let (key, name) = (name.to_lowercase(), name.into());
        db.call(RenameCharacter {
            account,
            character,
            key,
            name,
        })
        .await
        .result()
    };
    let rescue = MoveToSpawn {
        account,
        character,
        map: "harbor".into(),
    };
    assert_eq!(
        [
            rename("BILL").await,
            rename("BilI").await,
            rename("Eve").await
        ],
        [NameTaken, NameTaken, Held]
    );
    assert_eq!(db.call(rescue.clone()).await.result(), Held);

    db.release(&mut belt, ada, wreck.id).await;
    assert_eq!(
        [
            rename("ADA").await,
            rename("Eve").await,
            rename("Eve").await
        ],
        [Done; 3]
    );
    assert_eq!(
        db.create(bill.account, "\u{415}ve").await.result(),
        NameTaken
    );
    assert_eq!(db.create(bill.account, "ada").await.result(), Done);
    assert_eq!(
        stored(&db, bill).await.characters[0].letters[0].correspondent_name,
        "Eve"
    );

    assert_eq!(db.call(rescue).await.result(), Done);
    let whereabouts = db.whereabouts(ada).await;
    assert_eq!(
        (whereabouts.destination, &*whereabouts.last_public_map),
        (0, "harbor")
    );
    assert_eq!(
        stored(&db, ada).await.characters[0].sections,
        [section("wallet", "5")]
    );
}

async fn an_erased_account_leaves_nothing_and_others_get_their_letters_back(db: Db) {
    let (bob, (ada, mut harbor)) = (db.player("bob").await, db.player_in("ada", "harbor").await);
    let (account, spare) = (ada.account, db.character(ada.account, "spare").await);
    db.call(mail::grant("order 1", "spare", "ship")).await;
    db.delete(spare).await;
    let services = (
        services::score(ada, Ranking::Sum, 5),
        services::entry(ada, "bank", 1),
    );
    let letters = (posting(ada, "bob", "gift"), posting(bob, "ada", "loan"));
    db.commit(
        &mut harbor,
        (write(ada, "wallet", "5"), (services, letters)),
    )
    .await;
    let before = stored(&db, ada).await;
    let StoredCharacter {
        sections,
        letters,
        scores,
        ..
    } = &before.characters[0];
    let counts = [
        sections.len(),
        letters.len(),
        scores.len(),
        before.entries.len(),
        before.grants.len(),
    ];
    assert_eq!(counts, [1, 2, 1, 1, 1]);
    assert_eq!(before.account.unwrap().password_hash, "");

    let erase = async || db.call(DeleteAccount { account }).await.result();
    assert_eq!(erase().await, Held);
    db.release(&mut harbor, ada, 0).await;
    assert_eq!([erase().await, erase().await], [Done, NotFound]);

    assert_eq!(stored(&db, ada).await, StoredAccount::default());
    assert_eq!(
        db.claim(&mut harbor, ada).await,
        verdict::Result::NoSuchCharacter
    );
    assert_eq!(services::higher_sums(&db, BOARD, 0).await, 0);
    let left = stored(&db, bob).await.characters.remove(0).letters;
    let left = left
        .iter()
        .map(|it| (&it.payload[..], it.is_returned(), &*it.correspondent_name));
    assert_eq!(
        Vec::from_iter(left),
        [(&b"gift"[..], false, ""), (b"loan", true, "")]
    );
    let grant = db
        .directly(async |tx| tx.grant("order 1").await)
        .await
        .unwrap();
    assert_eq!((&*grant.recipient, grant.payload.len()), ("", 0));
    assert_ne!(db.player("ada").await.account, account);

    let erased = async |key: &str| db.call(FindErasure { key: key.into() }).await.account;
    assert_eq!(
        [
            erased("ada").await,
            erased(&account.to_string()).await,
            erased("bob").await
        ],
        [account, account, 0]
    );
    db.sweep(8).await;
    assert_eq!(erased("ada").await, 0);
}

#[tokio::test]
async fn a_released_stores_accounts_are_read_and_erased_whole() {
    for db in Db::released().await {
        let account = db.find_account("bob").await.unwrap().id;
        let bob = stored(
            &db,
            Claim {
                account,
                ..Claim::default()
            },
        )
        .await;
        assert_eq!(bob.grants[0].grant.as_ref().unwrap().key, "order-1");
        assert_eq!((bob.characters[0].letters.len(), bob.roles.len()), (2, 0));
        assert_eq!(db.call(DeleteAccount { account }).await.result(), Done);
    }
}
