//! Who counts as a node. Every node derives the same Ed25519 key from the cluster secret, and
//! in the TLS handshake both ends show it as a raw public key (RFC 7250) and sign with it.

use std::sync::Arc;

use evershard_transport::crypto_provider;
use quinn::{
    ConnectionError, TransportErrorCode,
    crypto::rustls::{QuicClientConfig, QuicServerConfig},
};
use ring::hmac;
use rustls::{
    AlertDescription, CertificateError, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, SignatureScheme,
    client::{
        AlwaysResolvesClientRawPublicKeys, Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{
        WebPkiSupportedAlgorithms, ring::sign::any_eddsa_type, verify_tls13_signature_with_raw_key,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        AlwaysResolvesServerRawPublicKeys,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
    version::TLS13,
};

use crate::secret::ClusterSecret;

const ALPN: &[u8] = b"evershard-node/1";
/// What comes before the 32-byte seed in the PKCS #8 form of an Ed25519 key (RFC 8410).
const PKCS8_HEADER: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct Identity {
    pub shown: Arc<CertifiedKey>,
    pub trusted: Arc<ClusterKey>,
    pub secret: ClusterSecret,
}

impl Identity {
    pub fn of(secret: &ClusterSecret) -> Self {
        let seed = hmac::sign(&secret.key("node links"), b"");
        let key = any_eddsa_type(&[PKCS8_HEADER, seed.as_ref()].concat().into());
        let key = key.expect("any 32 bytes are an Ed25519 seed");
        let public = key.public_key().expect("ring knows its keys").to_vec();
        Self {
            secret: secret.clone(),
            shown: Arc::new(CertifiedKey::new(vec![public.clone().into()], key)),
            trusted: Arc::new(ClusterKey {
                public,
                algorithms: crypto_provider().signature_verification_algorithms,
            }),
        }
    }

    pub fn dialling(&self) -> Arc<QuicClientConfig> {
        let shown = AlwaysResolvesClientRawPublicKeys::new(self.shown.clone());
        let mut tls = rustls::ClientConfig::builder_with_provider(crypto_provider())
            .with_protocol_versions(&[&TLS13])
            .expect("ring speaks TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(self.trusted.clone())
            .with_client_cert_resolver(Arc::new(shown));
        tls.alpn_protocols = vec![ALPN.to_vec()];
        tls.resumption = Resumption::disabled();
        Arc::new(tls.try_into().expect("ring has QUIC's initial cipher"))
    }

    pub fn listening(&self) -> Arc<QuicServerConfig> {
        let shown = AlwaysResolvesServerRawPublicKeys::new(self.shown.clone());
        let mut tls = rustls::ServerConfig::builder_with_provider(crypto_provider())
            .with_protocol_versions(&[&TLS13])
            .expect("ring speaks TLS 1.3")
            .with_client_cert_verifier(self.trusted.clone())
            .with_cert_resolver(Arc::new(shown));
        tls.alpn_protocols = vec![ALPN.to_vec()];
        tls.send_tls13_tickets = 0;
        Arc::new(tls.try_into().expect("ring has QUIC's initial cipher"))
    }
}

/// Whether a connection ended because either end refused the other's key.
pub fn is_wrong_secret(error: &ConnectionError) -> bool {
    let refused = TransportErrorCode::crypto(AlertDescription::AccessDenied.into());
    match error {
        ConnectionError::TransportError(ours) => ours.code == refused,
        ConnectionError::ConnectionClosed(theirs) => theirs.error_code == refused,
        _ => false,
    }
}

/// Trusts a peer that shows this key, and proves that it has the private half.
#[derive(Debug)]
pub struct ClusterKey {
    public: Vec<u8>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClusterKey {
    fn recognise(&self, shown: &[u8]) -> Result<(), Error> {
        // rustls sends this error as the alert `access_denied`.
        let refusal = CertificateError::ApplicationVerificationFailure;
        (shown == self.public).then_some(()).ok_or(refusal.into())
    }
}

/// The methods that the verifiers of both ends have in common.
macro_rules! verifies_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = self.public.as_slice().into();
            verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for ClusterKey {
    verifies_signatures!();

    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.recognise(shown)?;
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for ClusterKey {
    verifies_signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.recognise(shown)?;
        Ok(ClientCertVerified::assertion())
    }
}
