//! The certificate that a server makes for its own HTTPS.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
};

use anyhow::Context;
use evershard_transport::Certificate;
use reqwest::Url;

use crate::serve::data_folder::{DataFolder, create_private};

const FILE: &str = "https.pem";

/// The one that `data` keeps, or else a new one for the host of `url`.
pub fn self_signed(url: &str, data: Option<&DataFolder>) -> anyhow::Result<Certificate> {
    let url = Url::parse(url).with_context(|| format!("{url} is not a URL (see --advertise)"))?;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let generate = || Certificate::generate_pem(vec![host.to_owned()]);
    let parse = |pem: String| Certificate::from_pem(pem.as_bytes(), pem.as_bytes());
    let Some(path) = data.map(|data| data.file(FILE)) else {
        return Ok(parse(generate()?)?);
    };
    let context = || path.display().to_string();
    let pem = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let pem = generate()?;
            write_privately(&path, &pem).map(|()| pem)
        }
        kept => kept,
    };
    parse(pem.with_context(context)?).with_context(context)
}

/// The file appears whole or not at all, and only its owner can read it.
fn write_privately(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = create_private(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
