//! TLS through rustls.

use std::fmt::Display;
use std::io;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, Error, RootCertStore};

use super::Certificates;
use crate::base::fault::Fault;
use crate::topology::dial::{Reader, Writer};

const CA: &str = "CA given to `tls_ca_pem`";
const CLIENT_CERTIFICATE: &str = "certificate given to `tls_client_pem`";
const CLIENT_KEY: &str = "key given to `tls_client_pem`";

#[derive(Clone)]
pub(crate) struct Tls(TlsConnector);

impl Tls {
    pub(crate) fn new(certificates: &Certificates) -> Result<Self, Fault> {
        let mut roots = RootCertStore::empty();
        match &certificates.ca {
            Some(pem) => {
                for certificate in chain(pem, CA)? {
                    roots
                        .add(certificate)
                        .map_err(|error| unusable(CA, error))?;
                }
            }
            None => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
        }
        // Naming the provider avoids rustls's panic when a build has none or two.
        let provider = CryptoProvider::get_default().cloned();
        #[allow(
            deprecated,
            reason = "ring builds anywhere; an application may install another provider"
        )]
        let provider = provider.unwrap_or_else(|| Arc::new(ring::default_provider()));
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable("crypto provider", error))?
            .with_root_certificates(roots);
        let config = match &certificates.client {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_slice(key)
                    .map_err(|_| unusable(CLIENT_KEY, "it holds no unencrypted PEM key"))?;
                builder
                    .with_client_auth_cert(chain(certificate, CLIENT_CERTIFICATE)?, key)
                    .map_err(|error| unusable(CLIENT_CERTIFICATE, error))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Self(Arc::new(config).into()))
    }

    pub(crate) async fn wrap(&self, host: &str, stream: TcpStream) -> io::Result<(Reader, Writer)> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let (reader, writer) = tokio::io::split(self.0.connect(name, stream).await?);
        Ok((Box::new(reader), Box::new(writer)))
    }

    /// What to change, if `error` is one that trying again cannot mend.
    pub(crate) fn remedy(&self, error: &io::Error) -> Option<&'static str> {
        match error
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<Error>())
        {
            Some(Error::InvalidCertificate(_)) => {
                Some("use the host name on its certificate, and give a private CA to `tls_ca_pem`")
            }
            Some(Error::InvalidMessage(_)) => Some("check that this port speaks TLS"),
            // In TLS 1.3 the alert comes with the first read, through the parser, as text.
            _ if error.to_string().contains("received fatal alert") => {
                Some("give a client certificate that the server trusts to `tls_client_pem`")
            }
            _ => None,
        }
    }
}

fn chain(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or_else(|| unusable(what, "it holds no PEM certificate"))
}

fn unusable(what: &str, cause: impl Display) -> Fault {
    Fault::config(format!("the TLS {what} is unusable: {cause}"))
}
