//! One launch: the arguments as they were in the registers at its start.

use std::sync::Arc;

use xclhost_xclbin::blueprint::{Role, WORK_ITEM_BYTES, wrong_bank};

use super::memory::{Buffer, Memory};
use super::plan::UnitPlan;
use super::registers::Registers;
use crate::fabric::Fabric;
use crate::worker::{Job, Pointer};

#[derive(Clone, Default)]
pub(super) struct Launch {
    /// A place in the fabric, its bytes, and whether the kernel can change them.
    values: Vec<(usize, Vec<u8>, bool)>,
    /// An argument, its buffer, and how far into that it points.
    buffers: Vec<(usize, Arc<Buffer>, u64)>,
}

impl Launch {
    /// The error completes the sentence "the kernel ...".
    pub fn decode(plan: &UnitPlan, registers: &Registers, memory: &Memory) -> Result<Self, String> {
        if let Some(refusal) = plan.refusal {
            return Err(refusal.to_owned());
        }
        let mut launch = Self::default();
        // RTL has its own registers, and each address that it uses is checked then.
        if plan.is_rtl() {
            return Ok(launch);
        }
        for (arg, parameter) in plan.kernel.parameters.iter().enumerate() {
            let bytes = registers.bytes(parameter.offset, parameter.size);
            if let Some(place) = plan.cell(arg) {
                launch.values.push((place, bytes.to_vec(), parameter.role == Role::Reference));
            } else if let Role::Buffer { .. } = parameter.role {
                let address = bytes.iter().rev().fold(0, |address, &byte| address << 8 | u64::from(byte));
                match memory.locate(address, 1) {
                    Some((buffer, start)) => {
                        if let Some(cause) = wrong_bank(&plan.banks, &plan.name, &parameter.port, address) {
                            return Err(format!(
                                "was given the address {address:#x} for `{}`, {cause}",
                                parameter.name
                            ));
                        }
                        launch.buffers.push((arg, buffer.clone(), start));
                    }
                    None if address == 0 => {}
                    None => {
                        return Err(format!(
                            "was given the address {address:#x} for `{}`, which is in no buffer; was the buffer freed?",
                            parameter.name
                        ));
                    }
                }
            }
        }
        if let Some((place, offset)) = plan.setup.work_items.zip(plan.kernel.work_items) {
            launch.values.push((place, registers.bytes(offset, WORK_ITEM_BYTES).to_vec(), false));
        }
        Ok(launch)
    }

    /// A unit that restarts itself keeps what it last wrote to its references.
    pub fn begin(&self, fabric: &Fabric, is_restart: bool) -> Job {
        for (place, bytes, _) in self.values.iter().filter(|(.., is_reference)| !(is_restart && *is_reference)) {
            fabric.write(*place, bytes);
        }
        let pointer = |(arg, buffer, start): &(usize, Arc<Buffer>, u64)| {
            buffer.begin_use();
            Pointer {
                arg: *arg,
                buffer: buffer.id,
                path: buffer.path(),
                offset: buffer.offset,
                size: buffer.size(),
                start: *start,
            }
        };
        self.buffers.iter().map(pointer).collect()
    }

    /// Each argument whose buffer was written past its end, and from and to what offset.
    pub fn end(&self) -> Vec<(usize, (u64, u64))> {
        self.buffers.iter().filter_map(|(arg, buffer, _)| Some((*arg, buffer.end_use()?))).collect()
    }

    /// The size of an argument's buffer, and how far into it the argument points.
    pub fn extent(&self, arg: usize) -> Option<(u64, u64)> {
        self.buffers.iter().find(|found| found.0 == arg).map(|(_, buffer, start)| (buffer.size(), *start))
    }
}
