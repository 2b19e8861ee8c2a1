//! The requests and replies of one connection to a login gateway.

use std::fmt;

use bytes::Bytes;
use evershard_protocol::proto::login::{self, Gateway, Reply, Request, reply, request};
use evershard_transport::{Inbound, MAX_FRAME_TO_SERVER};
use prost::Message;

use crate::{AccountId, CharacterId, Closed, LoginError};

/// One of an account's characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Character {
    /// Also the id of its entity in a view.
    pub id: CharacterId,
    /// Unique on the server.
    pub name: String,
    /// What the game saved for this list, such as a level.
    pub summary: Bytes,
}

/// The secret with which a guest returns to its account.
#[derive(Clone, PartialEq, Eq)]
pub struct GuestKey(pub Bytes);

impl fmt::Debug for GuestKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GuestKey(..)")
    }
}

/// Lets one character into the game once, for a short time.
#[derive(Clone)]
pub struct Pass {
    #[doc(hidden)]
    pub token: Bytes,
    #[doc(hidden)]
    pub game: Gateway,
    pub(crate) alternatives: Vec<Gateway>,
    pub(crate) origin: PassOrigin,
}

/// The sign-in that a pass came from.
#[derive(Clone, Default)]
pub(crate) struct PassOrigin {
    /// The login's number.
    pub login: u64,
    pub guest_key: Option<GuestKey>,
}

impl Pass {
    #[doc(hidden)]
    pub fn from_parts(token: Bytes, game: Gateway) -> Self {
        Self {
            token,
            game,
            alternatives: Vec::new(),
            origin: PassOrigin::default(),
        }
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pass = f.debug_struct("Pass");
        pass.field("game", &self.game.address)
            .finish_non_exhaustive()
    }
}

/// A reply that fits its request.
pub(crate) enum LoginReply {
    Done,
    SignedIn(GuestKey),
    Characters(Vec<Character>),
    Created(Character),
    Selected(Pass),
    Exported(String),
}

#[derive(Default)]
pub(crate) struct LoginSession {
    /// The account that is signed in.
    pub account: Option<AccountId>,
    /// Its name.
    pub account_name: Option<String>,
    guest_key: Option<GuestKey>,
    /// The latest request, until it is answered.
    asked: Option<request::Kind>,
    /// More than one after a request was given up. Only the last reply counts.
    replies_owed: usize,
}

impl LoginSession {
    /// Returns the frame to send on lane 0.
    pub fn request(&mut self, kind: request::Kind) -> Result<Bytes, LoginError> {
        let request = Request { kind: Some(kind) };
        let frame = request.encode_to_vec();
        if frame.len() > MAX_FRAME_TO_SERVER {
            return Err(LoginError::TooLarge(frame.len()));
        }
        self.asked = request.kind;
        self.replies_owed += 1;
        Ok(frame.into())
    }

    /// Returns the reply to the latest request, if this is it. A datagram only says that the
    /// request is still queued. After [`LoginError::Closed`], the connection is to be closed.
    pub fn handle_inbound(&mut self, inbound: Inbound) -> Result<Option<LoginReply>, LoginError> {
        use reply::Kind as Got;
        use request::Kind as Asked;
        let Inbound::Frame(frame) = inbound else {
            return Ok(None);
        };
        self.replies_owed = self.replies_owed.saturating_sub(1);
        let Some(asked) = self.asked.take_if(|_| self.replies_owed == 0) else {
            return Ok(None);
        };
        let character = |it: login::Character| Character {
            id: CharacterId(it.id),
            name: it.name,
            summary: it.summary,
        };
        let reply = Reply::decode(frame).ok().and_then(|reply| reply.kind);
        Ok(Some(match (asked, reply) {
            (_, Some(Got::Refused(refused))) => {
                let (reason, message) = (refused.reason(), refused.message);
                return Err(LoginError::Refused { reason, message });
            }
            (Asked::Hello(_) | Asked::Delete(_), Some(_))
            | (Asked::ChangePassword(_) | Asked::Erase(_), Some(Got::Done(_))) => LoginReply::Done,
            (
                Asked::Register(_)
                | Asked::SignIn(_)
                | Asked::Guest(_)
                | Asked::Token(_)
                | Asked::ResetPassword(_)
                | Asked::Upgrade(_),
                Some(Got::SignedIn(it)),
            ) => {
                let key = GuestKey(it.guest_key);
                (self.account, self.account_name) = (Some(AccountId(it.account)), Some(it.name));
                self.guest_key = (!key.0.is_empty()).then(|| key.clone());
                LoginReply::SignedIn(key)
            }
            (Asked::Export(_), Some(Got::Exported(it))) => LoginReply::Exported(it.json),
            (Asked::List(_), Some(Got::Characters(list))) => {
                LoginReply::Characters(list.characters.into_iter().map(character).collect())
            }
            (Asked::Create(_), Some(Got::Created(it))) => LoginReply::Created(character(it)),
            (Asked::Select(_), Some(Got::Selected(it))) if let Some(game) = it.game.clone() => {
                let mut pass = Pass::from_parts(it.token, game);
                pass.alternatives = it.alternatives;
                (pass.origin.login, pass.origin.guest_key) = (it.login, self.guest_key.clone());
                LoginReply::Selected(pass)
            }
            _ => {
                let message = "the login gateway's reply does not fit the request";
                return Err(Closed::violation(message).into());
            }
        }))
    }
}
