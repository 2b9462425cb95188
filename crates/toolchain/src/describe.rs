//! What Vitis HLS decides for a kernel: each argument's interface, and its registers.

use xclhost_base::{Result, bail};
use xclhost_xclbin::blueprint::{Control, Description, Extras, Parameter, Role, WORK_ITEM_BYTES};
use xclhost_xclbin::loadable::MAX_REGISTER_BYTES;
use xclhost_xclbin::write::CONTROL_PORT;

use super::outline::{Function, Interface};
use super::signature::{Declared, Signature};
use super::tokens::Token;
use super::types::{Data, Type};

/// The registers below this are for control and interrupts.
const FIRST_ARGUMENT: u64 = 0x10;
const FIRST_ARGUMENT_AFTER_EXTRAS: u64 = 0x20;

/// What options, and not pragmas, ask of a kernel's interfaces.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Interfaces {
    pub extras: Extras,
    /// Whether a buffer that no pragma bundles gets a port of its own: `gmem0`, `gmem1` and so on.
    pub port_for_each: bool,
}

/// Registers lie as Vitis HLS puts them, so hosts that know the offsets work: each argument takes
/// whole words, and then one spare.
pub(super) fn kernel(
    function: &Function<'_>,
    signature: Signature,
    is_opencl: bool,
    asked: Interfaces,
) -> Result<Description> {
    if !matches!(signature.returns, Type::Void) {
        bail!(
            Input,
            "it returns a value, which XRT cannot collect; make it `void`, and write results through a pointer"
        );
    }
    let (interfaces, extras, mut own_ports) = (function.interfaces(), asked.extras, 0);
    let mut offset = if extras == Extras::default() { FIRST_ARGUMENT } else { FIRST_ARGUMENT_AFTER_EXTRAS };
    let mut parameters = Vec::new();
    for (index, Declared { name, kind, data_type }) in signature.parameters.into_iter().enumerate() {
        let declaration = function.parameters.get(index).map_or(&[][..], Vec::as_slice);
        let mut parameter =
            Argument { name, declaration, function, interfaces: &interfaces, is_opencl }.parameter(kind)?;
        let is_bundled = interfaces
            .iter()
            .any(|found| found.mode == "m_axi" && found.port == parameter.name && found.bundle.is_some());
        if asked.port_for_each && matches!(parameter.role, Role::Buffer { .. }) && !is_bundled {
            parameter.port += &own_ports.to_string();
            own_ports += 1;
        }
        if !matches!(parameter.role, Role::Stream { .. }) {
            parameter.data_type = data_type;
            parameter.offset = offset;
            offset += parameter.size + 4;
        }
        parameters.push(parameter);
    }
    let work_items = is_opencl.then_some(offset.next_multiple_of(8));
    let end = work_items.map_or(offset, |start| start + WORK_ITEM_BYTES);
    if end > MAX_REGISTER_BYTES {
        bail!(
            Input,
            "its arguments need {end} bytes of registers, and XRT's limit is {MAX_REGISTER_BYTES}; pass some in a buffer"
        );
    }
    Ok(Description {
        name: function.name.to_owned(),
        control: interfaces.iter().find_map(|found| Control::from_protocol(&found.mode)).unwrap_or_default(),
        parameters,
        extras,
        work_items,
        work_group: if is_opencl { function.work_group } else { Some([1, 1, 1]) },
        ..Description::default()
    })
}

struct Argument<'a> {
    name: String,
    /// Its tokens, which are exact only in OpenCL C.
    declaration: &'a [Token<'a>],
    function: &'a Function<'a>,
    interfaces: &'a [Interface],
    is_opencl: bool,
}

impl Argument<'_> {
    fn parameter(&self, kind: Type) -> Result<Parameter> {
        let name = &self.name;
        let (mark, target) = match kind {
            Type::Data(data) => return self.register(Role::Value, data, ""),
            Type::Pointer(target) => ("*", *target),
            Type::Reference(target) => ("&", *target),
            _ => bail!(Input, "`{name}` is not a number, a struct, a pointer or a stream; pass it as one"),
        };
        // The compiler describes `int a[4]` as a pointer.
        let is_array = matches!(target, Type::Array(_)) || (mark == "*" && self.function.declares_array(name));
        let is_register = !is_array
            && self.interface("m_axi").is_none()
            && (mark == "&" || (self.interface("s_axilite").is_some() && self.function.only_dereferences(name)));
        match target.element() {
            Type::Stream { .. } if is_array => {
                bail!(
                    Input,
                    "`{name}` is an array of streams, which cannot be linked; give each stream an argument of its own"
                )
            }
            Type::Stream { ours: false, .. } => bail!(
                Input,
                "`{name}` is a stream from the project's own copy of hls_stream.h, which cannot be linked; write `#include <hls_stream.h>`, or delete the copy"
            ),
            Type::Stream { element, .. } => Ok(Parameter {
                port: name.to_ascii_uppercase(),
                ..self.address(
                    Role::Stream { width: element.bits.div_ceil(8) },
                    format!("stream<{}>{mark}", element.name),
                )
            }),
            _ if self.interface("axis").is_some() => {
                bail!(
                    Input,
                    "`{name}` has the interface axis, and only an hls::stream can be linked; declare it as `hls::stream<T>&`"
                )
            }
            Type::Data(data) if is_register => self.register(Role::Reference, data, mark),
            Type::Data(data) => self.check(&data).map(|()| self.buffer(&data.name, data.size)),
            Type::Void => Ok(self.buffer("void", 0)),
            _ => bail!(
                Input,
                "`{name}` is a pointer to a pointer or a function, which a card cannot follow; pass one flat buffer"
            ),
        }
    }

    fn register(&self, role: Role, data: Data, mark: &str) -> Result<Parameter> {
        self.check(&data)?;
        // Only a number has fewer registers than bytes.
        let bits = if data.name.starts_with("ap_") { data.bits } else { data.size * 8 };
        Ok(Parameter { size: bits.div_ceil(32) * 4, host_size: data.size, ..self.address(role, data.name + mark) })
    }

    fn buffer(&self, element_name: &str, element: u64) -> Parameter {
        let type_name = format!("{element_name}*");
        if self.is_opencl && self.declaration.iter().any(|token| matches!(token, Token::Word("local" | "__local"))) {
            return self.address(Role::Local, type_name);
        }
        let bundle = self.interface("m_axi").and_then(|found| found.bundle.as_deref()).unwrap_or("gmem");
        Parameter {
            port: format!("M_AXI_{}", bundle.to_ascii_uppercase()),
            ..self.address(Role::Buffer { element }, type_name)
        }
    }

    fn address(&self, role: Role, type_name: String) -> Parameter {
        Parameter {
            name: self.name.clone(),
            type_name,
            role,
            port: CONTROL_PORT.to_owned(),
            offset: 0,
            size: 8,
            host_size: 8,
            data_type: None,
        }
    }

    fn check(&self, data: &Data) -> Result<()> {
        match &data.flaw {
            Some(flaw) => bail!(Input, "the layout of `{}` would differ from the hardware's: {flaw}", self.name),
            None => Ok(()),
        }
    }

    fn interface(&self, mode: &str) -> Option<&Interface> {
        self.interfaces.iter().find(|found| found.mode == mode && found.port == self.name)
    }
}
