//! A throwaway certificate authority.

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

/// A private CA with one server and one client certificate, all as PEM.
#[derive(Clone, Debug)]
pub struct Certificates {
    /// The authority's certificate.
    pub ca: String,
    /// The certificate that a client may present.
    pub client_cert: String,
    /// The private key of `client_cert`.
    pub client_key: String,
    pub(super) server_cert: String,
    pub(super) server_key: String,
}

impl Certificates {
    /// Makes a new authority, whose server certificate is valid for loopback.
    pub fn generate() -> Self {
        Self::for_names(&["localhost", "127.0.0.1", "::1"])
    }

    /// Makes a new authority, whose server certificate is valid for `names` only.
    pub fn for_names(names: &[&str]) -> Self {
        Self::issue(names).expect("cannot make certificates")
    }

    fn issue(names: &[&str]) -> Result<Self, rcgen::Error> {
        let mut authority = params("test authority", &[])?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca_key = KeyPair::generate()?;
        let ca = authority.self_signed(&ca_key)?.pem();
        let issuer = Issuer::new(authority, ca_key);
        let (server_key, client_key) = (KeyPair::generate()?, KeyPair::generate()?);
        Ok(Self {
            ca,
            client_cert: params("client", &[])?
                .signed_by(&client_key, &issuer)?
                .pem(),
            client_key: client_key.serialize_pem(),
            server_cert: params("server", names)?
                .signed_by(&server_key, &issuer)?
                .pem(),
            server_key: server_key.serialize_pem(),
        })
    }
}

fn params(subject: &str, names: &[&str]) -> Result<CertificateParams, rcgen::Error> {
    let names: Vec<String> = names.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    Ok(params)
}
