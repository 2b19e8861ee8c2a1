//! Checks the JSON Web Tokens of the studio's identity provider.

mod keys;
mod signatures;
#[cfg(test)]
mod tests;

use evershard_protocol::proto::login::{Refusal, Refused};
use jsonwebtoken::{
    Validation,
    errors::{Error, ErrorKind},
};
use serde_json::Value;

use self::keys::PublishedKeys;
use super::{
    Settings,
    refusal::{refuse, refused},
};
use crate::StartError;

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// As in OpenID Connect.
const MAX_SUBJECT_BYTES: usize = 255;
/// How far the provider's clock and ours may differ, in seconds.
const CLOCK_LEEWAY: u64 = 10;

pub struct IdentityProvider {
    pub issuer: String,
    audience: String,
    keys: PublishedKeys,
}

impl IdentityProvider {
    /// `None` if the studio has none.
    pub fn new(settings: &Settings) -> Result<Option<Self>, StartError> {
        let given = [
            &settings.jwt_keys_url,
            &settings.jwt_issuer,
            &settings.jwt_audience,
        ];
        match given.map(|it| it.clone().filter(|text| !text.is_empty())) {
            [None, None, None] => Ok(None),
            [Some(url), Some(issuer), Some(audience)] => {
                signatures::install();
                let keys = PublishedKeys::new(&url).map_err(StartError::IdentityKeys)?;
                Ok(Some(Self {
                    issuer,
                    audience,
                    keys,
                }))
            }
            _ => Err(StartError::IdentitySettings),
        }
    }

    /// Whom a valid token is about.
    pub async fn subject(&self, jwt: &str) -> Result<String, Refused> {
        let jwt = jwt.trim();
        if jwt.len() > MAX_TOKEN_BYTES {
            return Err(bad_token(&format!(
                "is longer than {MAX_TOKEN_BYTES} bytes"
            )));
        }
        let header = jsonwebtoken::decode_header(jwt).map_err(explain)?;
        let keys = self.keys.named(header.kid.as_deref()).await;
        let keys = keys.ok_or_else(|| refused(Refusal::AccountsUnavailable))?;

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_LEEWAY);
        let mut refusal = bad_token("names a key that the identity provider does not publish");
        for key in keys.iter().filter(|key| key.allows(header.alg)) {
            match jsonwebtoken::decode::<Value>(jwt, &key.key, &validation) {
                Ok(token) => return subject_of(&token.claims),
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => {
                    refusal = explain(error)
                }
                Err(error) => return Err(explain(error)),
            }
        }
        Err(refusal)
    }
}

fn subject_of(claims: &Value) -> Result<String, Refused> {
    let is_usable =
        |it: &&str| (1..=MAX_SUBJECT_BYTES).contains(&it.len()) && !it.contains(char::is_control);
    let subject = claims["sub"].as_str().filter(is_usable);
    (subject.map(str::to_owned)).ok_or_else(|| bad_token("has a `sub` that cannot name an account"))
}

fn explain(error: Error) -> Refused {
    match error.kind() {
        ErrorKind::ExpiredSignature => bad_token("has expired"),
        ErrorKind::ImmatureSignature => bad_token("is not valid yet"),
        ErrorKind::InvalidIssuer => bad_token("is from another issuer"),
        ErrorKind::InvalidAudience => bad_token("is for another audience"),
        ErrorKind::InvalidSignature => bad_token("has a wrong signature"),
        ErrorKind::MissingRequiredClaim(claim) => bad_token(&format!("has no `{claim}`")),
        _ => bad_token("is not a JWT that is signed with a public key"),
    }
}

fn bad_token(problem: &str) -> Refused {
    refuse(Refusal::BadIdentityToken, format!("the token {problem}"))
}
