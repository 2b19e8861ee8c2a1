//! How a client knows that it has reached the gateway that it was told of.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use ring::digest::{SHA256, digest};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{
        WebPkiSupportedAlgorithms, ring::kx_group::SECP384R1, verify_tls12_signature,
        verify_tls13_signature,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
};

use crate::config::crypto_provider;

/// Read when first needed, since that is slow.
static AUTHORITIES: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(authorities)
});

/// What clients recognise a certificate by.
pub fn certificate_hash(certificate: &[u8]) -> Bytes {
    Bytes::copy_from_slice(digest(&SHA256, certificate).as_ref())
}

/// Trusts the certificates with these hashes, or given none, the system's authorities.
pub fn client_config(hashes: &[Bytes]) -> ClientConfig {
    let provider = crypto_provider();
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring speaks TLS 1.3");
    let builder = if hashes.is_empty() {
        builder.with_root_certificates(AUTHORITIES.clone())
    } else {
        let verifier = Arc::new(PinnedCertificates {
            hashes: hashes.to_vec(),
            or_authorities: false,
            algorithms,
        });
        (builder.dangerous()).with_custom_certificate_verifier(verifier)
    };
    builder.with_no_client_auth()
}

/// Trusts a gateway by these hashes, or its proxy by the system's authorities. A proxy may know
/// only TLS 1.2.
pub fn websocket_config(hashes: &[Bytes]) -> ClientConfig {
    let mut provider = Arc::unwrap_or_clone(crypto_provider());
    // TLS 1.2 needs the curve of the proxy's certificate among these.
    provider.kx_groups.push(SECP384R1);
    let verifier = PinnedCertificates {
        hashes: hashes.to_vec(),
        or_authorities: true,
        algorithms: provider.signature_verification_algorithms,
    };
    ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring speaks them")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth()
}

/// The host of `host:port`, as a certificate names it.
pub fn server_name(address: &str) -> &str {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    host.trim_matches(['[', ']'])
}

/// Trusts a server that shows one of these certificates, and proves that it has the key.
#[derive(Debug)]
struct PinnedCertificates {
    hashes: Vec<Bytes>,
    /// Whether one that the system's authorities vouch for will do as well.
    or_authorities: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PinnedCertificates {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.hashes.contains(&certificate_hash(certificate)) {
            return Ok(ServerCertVerified::assertion());
        }
        if !self.or_authorities {
            let why = "the certificate is not the one that discovery or the URL named";
            return Err(Error::General(why.into()));
        }
        WebPkiServerVerifier::builder_with_provider(AUTHORITIES.clone(), crypto_provider())
            .build()
            .map_err(|error| Error::General(error.to_string()))?
            .verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
