//! Connects to the socket of the host that started this device process, and refuses any other process's.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::socket::getsockopt;
use nix::sys::socket::sockopt::PeerCredentials;
use xclhost_base::{OrCannot, Result};

use super::error::SocketError;
use crate::run_dir;

/// How long to keep trying to connect. XRT normally listens within milliseconds of starting us.
const CONNECT_LIMIT: Duration = Duration::from_secs(20);

/// XRT's socket, whose name is `device<card>_<load>_<host>`.
pub(super) struct Socket {
    pub name: String,
    pub card: usize,
    /// How many loads the host has begun on this card.
    pub load: u32,
    pub host: u32,
}

impl Socket {
    pub fn from_env() -> Option<Self> {
        let name = std::env::var("EMULATION_SOCKETID").ok()?;
        let mut parts = name.strip_prefix("device")?.split('_');
        let mut number = || parts.next()?.parse::<u32>().ok();
        let (card, load, host) = (number()? as usize, number()?, number()?);
        Some(Self { name, card, load, host })
    }

    /// Connects to this socket, or to the one with `prefix` before its name. It returns `None` if the host ends
    /// first. Either way it removes the socket's file.
    pub fn connect(&self, prefix: &str) -> Result<Option<UnixStream>> {
        let directory = run_dir::sockets_of(std::env::var_os("USER").unwrap_or_default());
        let path = directory.join(format!("{prefix}{}", self.name));
        let connected = connect(&path, self.host);
        let _ = std::fs::remove_file(&path);
        connected.or_cannot(format_args!("reach XRT at {}", path.display()))
    }
}

fn connect(path: &Path, host: u32) -> io::Result<Option<UnixStream>> {
    let started = Instant::now();
    let stream = loop {
        match UnixStream::connect(path) {
            Err(_) if std::os::unix::process::parent_id() != host => return Ok(None),
            Err(_) if started.elapsed() < CONNECT_LIMIT => std::thread::sleep(Duration::from_millis(1)),
            other => break other?,
        }
    };
    match getsockopt(&stream, PeerCredentials)?.pid() {
        peer if peer.cast_unsigned() == host => Ok(Some(stream)),
        listener => Err(io::Error::other(SocketError::WrongListener { listener, host })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_is_served() {
        let directory = tempfile::tempdir().unwrap();
        let (path, this) = (directory.path().join("socket"), std::process::id());
        let _listener = std::os::unix::net::UnixListener::bind(&path).unwrap();
        assert!(connect(&path, this).unwrap().is_some());
        let refusal = connect(&path, this + 1).unwrap_err().to_string();
        assert!(refusal.starts_with(&format!("process {this} listens")), "{refusal}");
    }
}
