//! Downloads files from the Hugging Face Hub into the cache that its Python library uses.
//!
//! The downloader of `hf_hub` 0.5 fails on mirrors that name the commit only in answer to HEAD, and that of 1.0 needs
//! an async runtime. So that crate serves only for the cache.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};
use hf_hub::{Cache, Repo};
use tempfile::NamedTempFile;
use ureq::Agent;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// The path in the cache of a file on a model's main branch.
pub fn fetch(name: &str, file: &str) -> Result<PathBuf> {
    let home = Cache::from_env();
    let cache = env::var_os("HF_HUB_CACHE").map_or(home.clone(), |folder| Cache::new(folder.into()));
    if let Some(path) = cache.model(name.into()).get(file) {
        return Ok(path);
    }
    let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_uppercase();
    let is_offline = ["1", "ON", "YES", "TRUE"].contains(&offline.as_str());
    ensure!(!is_offline, "it is not in {}, and HF_HUB_OFFLINE is set", cache.path().display());

    let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let url = format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    let token = env::var("HF_TOKEN").ok().or_else(|| home.token()).filter(|token| !token.is_empty());
    let agent = agent();
    let [mut head, mut get] = [agent.head(&url), agent.get(&url)];
    if let Some(token) = token {
        [head, get] = [head, get].map(|request| request.header("Authorization", format!("Bearer {token}")));
    }

    // The Hub names the commit before it redirects to where the file is.
    let answer = head.config().max_redirects(0).build().call()?;
    let commit = answer.headers().get("x-repo-commit").and_then(|value| value.to_str().ok());
    let commit = commit.filter(|commit| commit.len() == 40 && commit.bytes().all(|digit| digit.is_ascii_hexdigit()));
    let commit = commit.with_context(|| format!("{url} names no commit"))?;

    eprintln!("downloading {file} of {name}");
    let folder = cache.path().join(Repo::model(name.into()).folder_name()).join("snapshots").join(commit);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let mut partial = NamedTempFile::new_in(&folder)?;
    io::copy(&mut get.call()?.into_body().into_reader(), &mut partial)?;
    partial.persist(folder.join(file))?;
    cache.model(name.into()).create_ref(commit)?;
    Ok(folder.join(file))
}

/// A client that trusts the system's certificates, and sends a token to no other host.
fn agent() -> Agent {
    #[allow(deprecated, reason = "the default, aws-lc, is a long C build")]
    let ciphers = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(ciphers);
    Agent::config_builder()
        .tls_config(tls.build())
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .build()
        .into()
}
