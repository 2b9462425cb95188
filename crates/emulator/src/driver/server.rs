//! One card's thread. It waits for requests, for clients that end and for launches that end.
//!
//! Everything that touches the card's model happens on this thread, which therefore outlives every kernel's process.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::prctl::set_timerslack;

use super::calls;
use super::device::Device;
use super::protocol::{Caller, Reply, call};

/// How often the units whose interrupts are open are looked at.
const INTERRUPT_TICK: Duration = Duration::from_millis(2);

/// Serves a card until `stop` can be read, and then unloads it.
pub(super) fn serve(mut device: Device, listener: &UnixListener, stop: &UnixStream) -> io::Result<()> {
    let (mut launch_ended, waker) = UnixStream::pair()?;
    waker.set_nonblocking(true)?;
    // If the socket is full, a wake-up is waiting already.
    device.card.call_when_a_launch_ends(move || drop((&waker).write(&[1])));
    let mut callers: Vec<UnixStream> = Vec::new();
    if device.machine.pace.is_some() {
        // By default Linux may lengthen a wait by 50 µs, which is most of a launch's latency.
        set_timerslack(1)?;
    }
    loop {
        let tick = (!device.interrupts.is_empty()).then_some(INTERRUPT_TICK);
        let limit = device.start_due_commands().into_iter().chain(tick).min();
        // The clients come last. So if one ended before a request was sent, that is seen no later than the request.
        let sources = [stop.as_fd(), listener.as_fd(), launch_ended.as_fd()].into_iter();
        let sources = sources.chain(callers.iter().map(AsFd::as_fd));
        let sources = sources.chain(device.clients.values().map(|client| client.socket.as_fd()));
        let mut polled: Vec<PollFd<'_>> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        match ppoll(&mut polled, limit.map(Into::into), None) {
            Err(Errno::EINTR) => continue,
            outcome => outcome?,
        };
        let ready: Vec<bool> = polled.iter().map(|source| source.any().unwrap_or(true)).collect();
        let ([must_stop, has_new_caller, has_ended_launch], rest) =
            ready.split_first_chunk().expect("three were listed");
        let (has_request, has_closed) = rest.split_at(callers.len());

        if *must_stop {
            device.unload();
            return Ok(());
        }
        if *has_ended_launch && launch_ended.read(&mut [0; 256])? > 0 {
            device.collect_launches();
        }
        let closed = device.clients.keys().zip(has_closed).filter(|(_, has_closed)| **has_closed);
        for client in closed.map(|(&id, _)| id).collect::<Vec<_>>() {
            device.close_client(client);
        }
        for (socket, &has_request) in std::mem::take(&mut callers).into_iter().zip(has_request) {
            callers.extend(if has_request { serve_request(&mut device, socket) } else { Some(socket) });
        }
        device.serve_interrupts();
        if *has_new_caller {
            callers.push(listener.accept()?.0);
        }
    }
}

/// Answers one request. It gives the socket back, unless that has closed or now stands for a device
/// file or an interrupt.
fn serve_request(device: &mut Device, socket: UnixStream) -> Option<UnixStream> {
    let request = Caller(&socket).receive().ok()?;
    if request.call == call::OPEN && !device.is_gone {
        socket.set_nonblocking(true).ok()?;
        let id = device.open_client(socket, request.process, request.first);
        // If this fails, the client is closed when its socket is next polled.
        let _ = Caller(&device.clients[&id].socket).send(&Reply::value(id));
        return None;
    }
    if request.call == call::OPEN_INTERRUPT {
        Caller(&socket).send(&request.success()).and_then(|()| socket.set_nonblocking(true)).ok()?;
        device.open_interrupt(socket, request.first as usize);
        return None;
    }
    let reply = calls::answer(device, Caller(&socket), &request);
    Caller(&socket).send(&reply).ok()?;
    Some(socket)
}
