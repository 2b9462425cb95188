//! Passes each request to the part of the driver that deals with it, and makes the reply.

use nix::errno::Errno;

use super::device::Device;
use super::ioctl::{
    BufferFacts, BufferMapping, Execution, ImageToLoad, Ioctl, NamedUnit, NewBuffer, NewHardwareContext, NewUserBuffer,
    SharedBuffer,
};
use super::mappings;
use super::pace::Direction;
use super::protocol::{Caller, Reply, Request, Step, call};
use super::refusal::{Answer, Refusal};

/// Answers any request but those that open a card or an interrupt.
pub(super) fn answer(device: &mut Device, caller: Caller<'_>, request: &Request) -> Reply {
    if device.is_gone {
        return Reply::error(Errno::ENODEV);
    }
    if !matches!(request.call, call::READ_REGISTER | call::FLUSH) {
        device.card.note_host_activity();
    }
    let answer = match request.call {
        call::IOCTL => ioctl(device, caller, request),
        call::MAP => device.map(request.client, request.first, request.second).map(|step| request.success().then(step)),
        call::READ_REGISTER => Ok(Reply::value(device.read_register(request.first).into())),
        call::WRITE_REGISTER => {
            device.write_register(request.process, request.first, request.second as u32);
            Ok(request.success())
        }
        _ => Ok(request.success()),
    };
    let reply = answer.unwrap_or_else(|refusal| Reply::error(device.explain(&refusal)));
    device.link.take_end().map_or(reply, |end| reply.lasting_until(end))
}

fn ioctl(device: &mut Device, caller: Caller<'_>, request: &Request) -> Answer<Reply> {
    let (client, command) = (request.client, request.first);
    let done = |()| request.success();
    let then = |step: Option<Step>| step.map_or(request.success(), |step| request.success().then(step));
    match device.machine.interface.decode(command).ok_or(Refusal::UnknownCall { command })? {
        Ioctl::NotEmulated(what) => Err(Refusal::NotEmulated(what)),
        Ioctl::Version => Ok(request.success()),

        Ioctl::Load => device.load(caller, request.argument()).map(done),
        Ioctl::CreateHardwareContext => {
            let new: NewHardwareContext = request.argument();
            let image: ImageToLoad = caller.read_value(new.image).map_err(Refusal::BadAddress)?;
            device.load(caller, ImageToLoad { flags: image.flags | new.flags, ..image })?;
            Ok(Reply::argument(NewHardwareContext { context: device.create_hardware_context(client)?, ..new }))
        }
        Ioctl::DestroyHardwareContext => device.destroy_hardware_context(client, request.argument()).map(done),
        Ioctl::Context => device.change_context(client, request.argument()).map(then),
        Ioctl::OpenUnit => {
            let named: NamedUnit = request.argument();
            Ok(Reply::argument(NamedUnit { unit: device.open_unit(client, named)?, ..named }))
        }
        Ioctl::CloseUnit => {
            let [context, unit]: [u32; 2] = request.argument();
            device.close_context(client, Some(context), Some(unit as usize)).map(done)
        }
        Ioctl::SetReadRange => device.set_read_range(request.argument()).map(done),
        Ioctl::Execute => device.execute(request, request.argument::<Execution>().handle).map(then),

        Ioctl::CreateBuffer => {
            let new: NewBuffer = request.argument();
            Ok(Reply::argument(NewBuffer { handle: device.create_buffer(request, new.size, new.flags, None)?, ..new }))
        }
        Ioctl::UserBuffer => {
            let new: NewUserBuffer = request.argument();
            let handle = device.create_buffer(request, new.size, new.flags, Some(new.address))?;
            Ok(Reply::argument(NewUserBuffer { handle, ..new }))
        }
        Ioctl::CloseBuffer => device.close_buffer(client, request.argument()).map(done),
        Ioctl::BufferInfo => {
            let handle = request.argument();
            let buffer = device.buffer(client, handle)?;
            let flags = if buffer.card == device.index { buffer.flags } else { 0 };
            let address = device.address_of(&buffer).unwrap_or(u64::MAX);
            Ok(Reply::argument(BufferFacts { handle, flags, size: buffer.room, address }))
        }
        Ioctl::MapBuffer => {
            let handle = request.argument();
            device.buffer(client, handle)?;
            Ok(Reply::argument(BufferMapping { handle, unused: 0, offset: mappings::offset_of(handle) }))
        }
        Ioctl::ExportBuffer => device.export_buffer(client, request.argument(), request.second).map(done),
        Ioctl::ImportBuffer => {
            let handle = device.import_buffer(client, request.second)?;
            Ok(Reply::argument(SharedBuffer { handle, ..request.argument() }))
        }

        Ioctl::SyncBuffer => device.sync(request, request.argument()).map(then),
        Ioctl::CopyBuffer => device.copy(request, request.argument()).map(then),
        Ioctl::WriteBuffer => device.access_buffer(client, Direction::Upload, request.argument()).map(then),
        Ioctl::ReadBuffer => device.access_buffer(client, Direction::Download, request.argument()).map(then),
        Ioctl::WriteMemory => device.access_memory(Direction::Upload, request.argument()).map(then),
        Ioctl::ReadMemory => device.access_memory(Direction::Download, request.argument()).map(then),
    }
}
