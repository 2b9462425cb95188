//! Carries the messages of a worker or simulator process to its backend.

use std::io;
use std::sync::mpsc::{self, Receiver};

use super::interface::Waker;

pub(super) enum Received<T> {
    Message(T),
    /// The process has closed its socket, which it does only by ending.
    Closed,
}

/// The unread messages of one process. Dropping it discards them, and any that come later.
pub(super) struct Inbox<T>(Receiver<Received<T>>);

impl<T: Send + 'static> Inbox<T> {
    /// Starts a thread that reads `messages`, and calls `waker` after each.
    pub fn new(messages: impl Iterator<Item = T> + Send + 'static, waker: Waker) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            for received in messages.map(Received::Message).chain([Received::Closed]) {
                if sender.send(received).is_err() {
                    return;
                }
                waker();
            }
        })?;
        Ok(Self(receiver))
    }

    /// The next message, if one has come.
    pub fn take(&self) -> Option<Received<T>> {
        self.0.try_recv().ok()
    }
}
