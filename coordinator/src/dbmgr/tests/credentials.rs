//! New passwords, guests who become accounts, and operators' tokens.

use evershard_protocol::proto::{
    accounts::{set_password::Proof, *},
    operators::*,
};

use super::*;

on_each_store! {
    a_new_password_ends_every_login_but_the_latest_that_has_entered,
    a_reset_code_is_good_once_and_for_a_while,
    an_upgraded_guest_keeps_its_characters_and_is_not_swept,
    the_audit_log_has_one_entry_for_a_request_and_keeps_it_for_a_year,
}

fn new_password(proof: Proof, keep_login: u64) -> SetPassword {
    SetPassword {
        proof: Some(proof),
        password_hash: "new".into(),
        keep_login,
    }
}

async fn a_new_password_ends_every_login_but_the_latest_that_has_entered(db: Db) {
    let (ada, mut harbor) = (db.player("ada").await, db.world("harbor").await);
    db.issue_login(ada).await;
    db.enter(&mut harbor, ada).await;
    let checked = async || Proof::Checked(db.find_account("ada").await.unwrap());
    let change = new_password(checked().await, 1);
    let set = db.call(change.clone()).await;
    assert_eq!(
        (&*set.account.unwrap().password_hash, set.ended_login),
        ("new", 0)
    );
    assert_eq!(db.claim(&mut harbor, ada).await, verdict::Result::Granted);
    assert_eq!(db.call(change).await.account, None);

    let other = db.issue_login(ada).await;
    assert_eq!((other.login, other.password_version), (2, 1));
    assert_eq!(
        db.call(new_password(checked().await, 1)).await.ended_login,
        3
    );
    let verdict = db.claim(&mut harbor, Claim { login: 2, ..ada }).await;
    assert_eq!(verdict, verdict::Result::EndedLogin);
}

async fn a_reset_code_is_good_once_and_for_a_while(db: Db) {
    let (account, other) = (db.account("ada").await.unwrap(), db.another().await);
    let put = async |code: &str, lifetime_ms| {
        let code_hash = code.into();
        db.call(PutResetCode {
            account,
            code_hash,
            lifetime_ms,
        })
        .await
    };
    let works = async |db: &Db, code: &str| {
        let reset = new_password(Proof::ResetCodeHash(code.into()), 0);
        db.call(reset).await.account.is_some()
    };
    put("expired", 0).await;
    assert!(!works(&db, "expired").await);
    put("replaced", 3_600_000).await;
    put("good", 3_600_000).await;
    assert!(!works(&db, "replaced").await && !works(&db, "").await);
    let (one, another) = join(works(&db, "good"), works(&other, "good")).await;
    assert!(one != another);
}

async fn an_upgraded_guest_keeps_its_characters_and_is_not_swept(db: Db) {
    let guest = CreateAccount {
        key: "guest:1".into(),
        ..CreateAccount::default()
    };
    let account = db.call(guest).await.account.unwrap().id;
    let pilot = db.character(account, "pilot").await;
    let code = PutResetCode {
        account,
        ..PutResetCode::default()
    };
    assert_eq!(db.call(code).await.account, None);
    db.account("Bill").await;
    let convert = async |name: &str| {
        let to = Some(CreateAccount {
            key: name.to_lowercase(),
            name: name.into(),
            password_hash: "hash".into(),
        });
        db.call(ConvertGuest { account, to }).await.account
    };
    assert_eq!((convert("BILL").await, convert("BilI").await), (None, None));
    assert!(!convert("Ada").await.unwrap().guest);
    assert_eq!(convert("Eve").await, None);

    db.sweep(31).await;
    assert_eq!(db.find_account("ada").await.unwrap().id, account);
    assert_eq!(db.find_account("guest:1").await, None);
    assert_eq!(db.account("\u{410}da").await, None);
    assert!(db.whereabouts(pilot).await.exists);
}

async fn the_audit_log_has_one_entry_for_a_request_and_keeps_it_for_a_year(db: Db) {
    let at = db.dbmgr.node().clock.unix_time().as_millis() as u64;
    // The last is a repeat of the first that arrives late.
    for (request, status) in [(9, 0), (5, 0), (9, 200), (9, 0)] {
        let entry = Some(AuditEntry {
            at,
            status,
            ..AuditEntry::default()
        });
        db.call(WriteAudit { request, entry }).await;
    }
    let read = async |before, limit| db.call(ReadAudit { before, limit }).await.entries;
    db.sweep(364).await;
    let entries = read(0, 10).await;
    assert!(entries.iter().map(|it| it.status).eq([0, 200]));
    assert_eq!(read(0, 1).await, entries[..1]);
    assert_eq!(read(entries[0].id, 10).await, entries[1..]);
    db.sweep(366).await;
    assert_eq!(read(0, 10).await, []);
}
