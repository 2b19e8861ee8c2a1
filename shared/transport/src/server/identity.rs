//! The certificate that a server presents, which can change while it runs.

use std::{ops::Range, sync::Arc, time::Duration};

use bytes::Bytes;
use parking_lot::Mutex;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};

use super::{CertificateError, certificate};
use crate::{config, trust::certificate_hash};

/// How long a certificate's hash is published before it is presented: time for the gateway's
/// lease to be renewed, and for clients that were told the old hash alone to connect.
pub(super) const ANNOUNCE_TIME: Duration = Duration::from_secs(2);

/// A certificate chain and its private key.
#[derive(Clone)]
pub struct Certificate(pub(crate) Arc<CertifiedKey>);

impl Certificate {
    /// A new self-signed one, valid between two Unix times or else for good.
    pub(crate) fn generate(validity: Option<Range<Duration>>) -> Result<Self, CertificateError> {
        Ok(Self(certificate::generate(validity)?.into()))
    }

    /// A new self-signed one for the web pages at `hosts`, with its key, as the text of one PEM file.
    pub fn generate_pem(hosts: Vec<String>) -> Result<String, CertificateError> {
        certificate::generate_pem(hosts)
    }

    /// From the contents of two PEM files. The server's own certificate comes first in `chain`.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, CertificateError> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or(CertificateError::Chain)?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| CertificateError::Key)?;
        let certified = CertifiedKey::from_der(chain, key, &config::crypto_provider());
        Ok(Self(certified?.into()))
    }
}

/// What a [`Server`](super::Server) or a [`TlsAcceptor`](super::TlsAcceptor) presents.
#[derive(Debug)]
pub struct Identity(Mutex<Certificates>);

#[derive(Debug)]
struct Certificates {
    current: Arc<CertifiedKey>,
    next: Option<Arc<CertifiedKey>>,
}

impl Identity {
    /// Presents this certificate until it is given another.
    pub fn new(Certificate(current): Certificate) -> Arc<Self> {
        let next = None;
        Arc::new(Self(Mutex::new(Certificates { current, next })))
    }

    /// Presents `certificate` from now on. For a server that no client has been told of yet.
    pub fn set(&self, Certificate(current): Certificate) {
        let next = None;
        *self.0.lock() = Certificates { current, next };
    }

    /// Publishes the hash of `certificate`, and presents it a little later. Connections stay.
    pub async fn replace(&self, certificate: Certificate) {
        self.announce(certificate.clone());
        tokio::time::sleep(ANNOUNCE_TIME).await;
        self.set(certificate);
    }

    pub(super) fn announce(&self, Certificate(next): Certificate) {
        self.0.lock().next = Some(next);
    }

    /// SHA-256 of the certificate that it presents, and then of any that it soon will.
    pub fn hashes(&self) -> Vec<Bytes> {
        self.0.lock().hashes()
    }

    /// Those hashes, or none if an authority vouches for them all: a browser that is given hashes
    /// trusts nothing else, and takes no long-lived certificate by its hash.
    pub fn pins(&self) -> Vec<Bytes> {
        let certificates = self.0.lock();
        if certificates.all().all(certificate::has_authority) {
            return Vec::new();
        }
        certificates.hashes()
    }
}

impl Certificates {
    fn all(&self) -> impl Iterator<Item = &CertificateDer<'static>> {
        let keys = std::iter::once(&self.current).chain(&self.next);
        keys.map(|key| &key.cert[0])
    }

    fn hashes(&self) -> Vec<Bytes> {
        self.all().map(|own| certificate_hash(own)).collect()
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.lock().current.clone())
    }
}
