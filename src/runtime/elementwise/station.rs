//! A slot with a chunk-sized buffer for each array.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use xclhost_base::Result;
use xclhost_xclbin::ArgKind;

use super::Settings;
use super::memcpy::Memcpy;
use super::operands::{Array, Call, Raw};
use crate::runtime::lane::Spare;
use crate::runtime::pass::Hold;
use crate::runtime::submission::Submission;
use crate::runtime::value::{Access, Part, Value};
use crate::runtime::{Buffer, Few, Slot};

pub(super) struct Station {
    slot: Slot,
    /// By position among the parameters.
    buffers: Vec<Option<Buffer<u8>>>,
    count: usize,
    spare: Spare,
}

/// A station's pinned copies of some arrays, each with its position.
pub(super) struct Staging(Few<(usize, Hold)>);

impl Station {
    pub fn new(settings: &Settings, chunk: usize) -> Result<Self> {
        let mut slot = settings.kernel.slot_among(None, false)?;
        slot.set_timeout(settings.timeout);
        let buffer = |name| Buffer::untyped(&slot.lane, name, chunk, false);
        let parameters = slot.lane.unit.parameters.iter();
        let buffers = parameters
            .map(|parameter| (parameter.kind == ArgKind::Buffer).then(|| buffer(&parameter.name)).transpose());
        Ok(Self { buffers: buffers.collect::<Result<_>>()?, slot, count: settings.count, spare: None })
    }

    /// Where the arrays that the kernel reads go. It must be dropped before `start`.
    pub fn inputs(&mut self, call: &Call) -> Result<Staging> {
        self.staging(
            call,
            |array| array.is_read,
            |buffer| {
                // SAFETY: the station is borrowed exclusively, and its users drop the staging before any other use.
                Ok(unsafe { buffer.storage.write() }?.keep(&buffer.storage))
            },
        )
    }

    /// Where the results are. It must be dropped before the station is used again.
    pub fn outputs(&self, call: &Call) -> Result<Staging> {
        for buffer in self.buffers.iter().flatten().filter(|buffer| buffer.device().emulation().is_some()) {
            buffer.storage.look_for_lost_writes(&mut buffer.storage.state());
        }
        self.staging(call, |array| array.is_written, |buffer| Ok(buffer.storage.read()?.keep(&buffer.storage)))
    }

    fn staging(
        &self,
        call: &Call,
        wanted: fn(&Array) -> bool,
        hold: fn(&Buffer<u8>) -> Result<Hold>,
    ) -> Result<Staging> {
        let buffers = call
            .arrays()
            .filter(|(_, array)| wanted(array))
            .filter_map(|(position, _)| Some((position, self.buffers[position].as_ref()?)));
        buffers.map(|(position, buffer)| Ok((position, hold(buffer)?))).collect::<Result<_>>().map(Staging)
    }

    /// Launches the first `items` of the buffers, with the scalars of `call`.
    pub fn start(&mut self, call: &Call, items: usize) -> Result<Arc<Submission>> {
        self.launch(call, items, |array| Part::Front(items * array.stride))
    }

    /// Launches some of the call's items, with transfers that use its own memory.
    ///
    /// # Safety
    /// The call must not return, and nothing else may use these items, until `settle` has returned.
    pub unsafe fn start_in_place(&mut self, call: &Call, items: &Range<usize>) -> Result<Arc<Submission>> {
        self.launch(call, items.len(), |array| Part::Outside(array.window(items)))
    }

    fn launch(&mut self, call: &Call, items: usize, part: impl Fn(&Array) -> Part) -> Result<Arc<Submission>> {
        let operands = call.operands.iter().zip(&self.buffers).enumerate();
        let values = operands.filter_map(|(position, (operand, buffer))| match operand {
            _ if position == self.count => Some(Value::Scalar(call.count.with(items))),
            Raw::Scalar(scalar) => Some(Value::Scalar(*scalar)),
            Raw::Bytes(bytes, type_name) => Some(Value::Bytes(bytes, type_name)),
            Raw::Array(array) => {
                let access = if array.is_written { Access::WriteAndDownload } else { Access::Read };
                Some(Value::Buffer(&buffer.as_ref()?.storage, access, part(array)))
            }
        });
        self.slot.lane.launch(&values.collect::<Few<_>>(), None, &mut self.spare)
    }

    /// Runs a whole call in one launch. The buffers must be large enough.
    pub fn run_whole(&mut self, call: &Call) -> Result<()> {
        let items = 0..call.items;
        // SAFETY: the call lends us its arrays, and the station is borrowed exclusively.
        self.inputs(call)?.copies_in(call, &items, 0).for_each(|copy| unsafe { copy.run() });
        self.start(call, call.items)?.wait()?;
        // SAFETY: as above.
        self.outputs(call)?.copies_out(call, &items, 0).for_each(|copy| unsafe { copy.run() });
        Ok(())
    }

    /// Waits for all its work.
    pub fn settle(&self) {
        self.buffers.iter().flatten().for_each(|buffer| drop(buffer.storage.state().settle()));
    }
}

impl Staging {
    /// What takes some of a call's items to the buffers, where they start at item number `at`.
    pub fn copies_in<'a>(&'a self, call: &'a Call, items: &'a Range<usize>, at: usize) -> impl Iterator<Item = Memcpy> {
        self.0.iter().filter_map(move |(position, hold)| {
            let Raw::Array(array) = &call.operands[*position] else { return None };
            let (window, offset) = (array.window(items), at * array.stride);
            assert!(offset + window.size <= hold.bytes.len());
            Some(Memcpy {
                from: window.start,
                to: hold.bytes.cast::<u8>().as_ptr().wrapping_add(offset),
                size: window.size,
            })
        })
    }

    /// What brings them back. The staging must be of outputs.
    pub fn copies_out<'a>(
        &'a self,
        call: &'a Call,
        items: &'a Range<usize>,
        at: usize,
    ) -> impl Iterator<Item = Memcpy> {
        self.copies_in(call, items, at).map(|copy| Memcpy { from: copy.to, to: copy.from.cast_mut(), ..copy })
    }
}
