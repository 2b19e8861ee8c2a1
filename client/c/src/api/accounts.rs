use std::{ffi::c_char, mem::MaybeUninit};

use evershard_client::{CharacterId, GuestKey};

use crate::{
    accounts::{Credentials, Request},
    boundary::{optional_text, required, slice, start, text},
    failure::{Failure, Result},
    session::Session,
    types::{Account, AccountKind, Client, Data, Status},
};

/// Signs in, and enters the world as `character`, which is created with the game's `creation` data if
/// it is missing. If `character` is NULL, it is the one named as the account, or else the first.
/// When it is done, `text` has a guest's key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_play(
    client: Client,
    account: Option<&Account>,
    character: *const c_char,
    creation: Data,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let credentials = unsafe { credentials(account) }?;
        let character = unsafe { optional_text(character, "character") }?.map(str::to_owned);
        let creation = unsafe { slice(creation.data, creation.size, "creation") }?.to_vec();
        session.check_can_enter()?;
        let accounts = session.accounts.clone();
        session.entering = session.requests.spawn(async move {
            let mut accounts = accounts.lock().await;
            accounts
                .play(credentials, character.as_deref(), creation)
                .await
        })?;
        Ok(session.entering)
    })
}

/// Signs in without entering a world, for a game with its own character screen. When it is done,
/// `entity` has the account's id, `name` its name, and `text` a guest's key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_sign_in(
    client: Client,
    account: Option<&Account>,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let (credentials, accounts) = (unsafe { credentials(account) }?, session.accounts.clone());
        (session.requests).spawn(async move { accounts.lock().await.sign_in(credentials).await })
    })
}

/// Lists the account's characters, each as an EVERSHARD_EVENT_KIND_CHARACTER.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_list_characters(
    client: Client,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| ask(session, Request::Characters))
}

/// Creates a character, which comes as an EVERSHARD_EVENT_KIND_CHARACTER. `creation` holds the game's
/// own choices, such as a class.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_create_character(
    client: Client,
    name: *const c_char,
    creation: Data,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let name = unsafe { text(name, "name") }?.to_owned();
        let creation = unsafe { slice(creation.data, creation.size, "creation") }?.to_vec();
        ask(session, Request::Create(name, creation))
    })
}

/// Deletes a character that is not in a world.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_delete_character(
    client: Client,
    character: u64,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        ask(session, Request::Delete(CharacterId(character)))
    })
}

/// Enters the world as one of the account's characters.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_select_character(
    client: Client,
    character: u64,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        session.check_can_enter()?;
        session.entering = ask(session, Request::Select(CharacterId(character)))?;
        Ok(session.entering)
    })
}

/// Changes the account's password and ends its other logins. This client plays on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_change_password(
    client: Client,
    current: *const c_char,
    password: *const c_char,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let change = Request::ChangePassword {
            current: unsafe { text(current, "current") }?.to_owned(),
            password: unsafe { text(password, "password") }?.to_owned(),
            playing: session.client().ok(),
        };
        ask(session, change)
    })
}

/// Gives the guest that is signed in a name and a password, or a token, in place of its key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_upgrade_guest(
    client: Client,
    account: Option<&Account>,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        ask(session, Request::Upgrade(unsafe { credentials(account) }?))
    })
}

/// When it is done, `text` has all that the server stores of the account, as JSON.
#[unsafe(no_mangle)]
pub extern "C" fn evershard_export_account(
    client: Client,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| ask(session, Request::Export))
}

/// Deletes the account and all that is its own, for good. `password` may be NULL if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evershard_erase_account(
    client: Client,
    password: *const c_char,
    request: Option<&mut MaybeUninit<u64>>,
) -> Status {
    start(client, request, |session| {
        let password = unsafe { optional_text(password, "password") }?.unwrap_or_default();
        ask(session, Request::Erase(password.to_owned()))
    })
}

fn ask(session: &mut Session, request: Request) -> Result<u64> {
    let accounts = session.accounts.clone();
    (session.requests).spawn(async move { accounts.lock().await.ask(request).await })
}

unsafe fn credentials(account: Option<&Account>) -> Result<Credentials> {
    let account = required(account, "account")?;
    let name = || unsafe { text(account.name, "name") }.map(str::to_owned);
    let secret = || unsafe { text(account.secret, "secret") }.map(str::to_owned);
    let bad = |message: &str| Failure::new(Status::BadArgument, message);
    let is = |kind: AccountKind| account.kind == kind as u32;
    Ok(if is(AccountKind::Named) {
        Credentials::Named(name()?, secret()?)
    } else if is(AccountKind::Register) {
        Credentials::Register(name()?, secret()?)
    } else if is(AccountKind::Token) {
        Credentials::Token(secret()?)
    } else if is(AccountKind::Reset) {
        Credentials::Reset(name()?, secret()?)
    } else if is(AccountKind::Guest) {
        let key = unsafe { optional_text(account.secret, "secret") }?.unwrap_or_default();
        let key = hex::decode(key.trim()).map_err(|_| bad("a guest's key has only hex digits"))?;
        Credentials::Guest((!key.is_empty()).then(|| GuestKey(key.into())))
    } else {
        return Err(bad("the account's `kind` is no EvershardAccountKind"));
    })
}
