//! A server's self-signed certificate. It is ECDSA P-256, the one kind that browsers pin too.

use std::{ops::Range, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{
    CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, PKCS_ECDSA_P256_SHA256,
    PublicKeyData, SerialNumber, date_time_ymd,
};
use rustls::{
    SignatureAlgorithm, SignatureScheme,
    pki_types::CertificateDer,
    sign::{CertifiedKey, Signer},
};

use super::CertificateError;
use crate::{config::SERVER_NAME, trust::certificate_hash};

/// Half of all P-256 signatures have this length.
const SIGNATURE_BYTES: usize = 71;

/// A fresh key and its certificate, valid between two Unix times or else for good.
pub fn generate(validity: Option<Range<Duration>>) -> Result<CertifiedKey, CertificateError> {
    let key = Key(Arc::new(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?));
    let mut params = CertificateParams::new([SERVER_NAME.to_owned()])?;
    params.serial_number = Some(serial_number(&key));
    if let Some(Range { start, end }) = validity {
        params.not_before = date_time_ymd(1970, 1, 1) + start;
        params.not_after = date_time_ymd(1970, 1, 1) + end;
    }
    let certificate = params.self_signed(&key)?.der().clone();
    Ok(CertifiedKey::new(vec![certificate], Arc::new(key)))
}

/// A fresh key and a lasting certificate for the web pages at `hosts`, together in PEM.
pub fn generate_pem(hosts: Vec<String>) -> Result<String, CertificateError> {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let mut params = CertificateParams::new(hosts)?;
    params.serial_number = Some(serial_number(&key));
    (params.distinguished_name).push(DnType::CommonName, "Evershard server");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let certificate = params.self_signed(&key)?;
    Ok(pem("CERTIFICATE", certificate.der()) + &pem("PRIVATE KEY", key.serialized_der()))
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines = der
        .chunks(48)
        .map(|line| BASE64_STANDARD.encode(line) + "\n");
    let body: String = lines.collect();
    format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n")
}

/// Firefox refuses a certificate with the issuer and serial number of another that it has seen,
/// so each key has its own. The first byte keeps them all one length.
fn serial_number(key: &impl PublicKeyData) -> SerialNumber {
    [&[1], &certificate_hash(key.der_bytes())[..15]]
        .concat()
        .into()
}

/// Whether somebody other than its subject issued it.
pub fn has_authority(certificate: &CertificateDer<'_>) -> bool {
    let parsed = webpki::EndEntityCert::try_from(certificate);
    parsed.is_ok_and(|parsed| parsed.issuer() != parsed.subject())
}

/// A key whose signatures all have one length. ring draws on the system's randomness, which
/// would otherwise change packet sizes, and through congestion control a seeded simulation.
#[derive(Clone, Debug)]
struct Key(Arc<KeyPair>);

impl PublicKeyData for Key {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        loop {
            let signature = self.0.sign(message)?;
            if signature.len() == SIGNATURE_BYTES {
                return Ok(signature);
            }
        }
    }
}

impl rustls::sign::SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        let wanted = offered.contains(&self.scheme());
        wanted.then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        rcgen::SigningKey::sign(self, message)
            .map_err(|error| rustls::Error::General(error.to_string()))
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP256_SHA256
    }
}
