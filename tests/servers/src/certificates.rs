//! Files for a server that speaks TLS, and for those who are to trust it.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

/// What a client trusts.
pub const AUTHORITY: &str = "ca.pem";
/// What the server presents.
pub const CERTIFICATE: &str = "server.pem";
/// The key of that.
pub const KEY: &str = "server.key";

/// Writes a new authority, and its certificate for loopback, into `folder`.
pub fn write(folder: &Path) {
    let save = |file: &str, label: &str, der: &[u8]| {
        let lines: Vec<_> = der.chunks(48).map(|c| BASE64_STANDARD.encode(c)).collect();
        let body = lines.join("\n");
        let pem = format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n");
        fs::write(folder.join(file), pem).unwrap();
        // PostgreSQL refuses a key that others can read.
        fs::set_permissions(folder.join(file), fs::Permissions::from_mode(0o600)).unwrap();
    };
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let name = &mut authority.distinguished_name;
    name.push(DnType::CommonName, "Evershard tests");
    let authority_key = KeyPair::generate().unwrap();
    let signed = authority.self_signed(&authority_key).unwrap();
    save(AUTHORITY, "CERTIFICATE", signed.der());

    // Dialling 0.0.0.0 reaches loopback, by a name that a client takes for another machine's.
    let names = ["localhost", "127.0.0.1", "0.0.0.0"].map(String::from);
    let server = CertificateParams::new(names).unwrap();
    let key = KeyPair::generate().unwrap();
    let signed = server.signed_by(&key, &Issuer::new(authority, authority_key));
    save(CERTIFICATE, "CERTIFICATE", signed.unwrap().der());
    save(KEY, "PRIVATE KEY", &key.serialize_der());
}
