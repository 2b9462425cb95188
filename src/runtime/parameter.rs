//! What a kernel takes, and whether a value will do.

use std::collections::BTreeSet;

use super::number::{Class, Number};
use super::scalar::{Encoded, Scalar};
use crate::device::banks::Place;
use crate::error::{Result, bail};
use crate::support::text;
use crate::xclbin::ArgKind;

/// An argument that a host passes.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    /// The position in the kernel's own signature, which counts streams too.
    pub index: usize,
    pub type_name: String,
    pub kind: ArgKind,
    /// The bytes of a scalar, where an xclbin gives them.
    pub size: Option<usize>,
    /// On a card, where a buffer for it can be.
    pub reach: BTreeSet<Place>,
    /// The type of a scalar or of a buffer's elements, if it is a plain number.
    pub number: Option<Number>,
}

/// The type of a buffer's elements.
#[derive(Clone, Copy, Debug)]
pub struct Element {
    name: &'static str,
    number: Option<Number>,
}

impl Element {
    /// Suits any parameter.
    pub(super) const UNTYPED: Self = Self { name: "bytes", number: None };

    pub(super) fn of<T: 'static>() -> Self {
        Self { name: std::any::type_name::<T>(), number: Number::of::<T>() }
    }
}

impl Parameter {
    pub fn new(name: &str, index: usize, type_name: &str, kind: ArgKind) -> Self {
        let number =
            if kind == ArgKind::Buffer { Number::element_from_c(type_name) } else { Number::from_c(type_name) };
        Self {
            name: name.to_owned(),
            index,
            type_name: type_name.to_owned(),
            kind,
            size: None,
            reach: BTreeSet::new(),
            number,
        }
    }

    /// The position of the parameter called `name`.
    pub fn find(parameters: &[Self], name: &str) -> Result<usize> {
        // Vitis adds `_r` to a name, such as `out`, that is a keyword in Verilog or VHDL.
        let renamed = || parameters.iter().position(|parameter| parameter.name.strip_suffix("_r") == Some(name));
        match parameters.iter().position(|parameter| parameter.name == name).or_else(renamed) {
            Some(position) => Ok(position),
            None => bail!(
                Input,
                "there is no argument `{name}`; {}",
                text::alternatives(name, parameters.iter().map(|parameter| parameter.name.as_str()))
            ),
        }
    }

    /// The bytes to pass for a scalar.
    pub fn encode(&self, value: Scalar) -> Result<Encoded> {
        let Self { name, type_name, .. } = self;
        if self.kind != ArgKind::Scalar {
            bail!(Input, "`{name}` is `{type_name}` and takes a buffer, but was given {value}");
        }
        let Some(wanted) = self.number else {
            // All that is known of a typedef or an `ap_int` is its size.
            if let Some(size) = self.size.filter(|&size| size != value.number.size) {
                bail!(
                    Input,
                    "`{name}` is `{type_name}`, of {size} bytes, but was given {value}, of {}",
                    value.number.size
                );
            }
            return Ok(value.bytes(value.number.size));
        };
        let counts = value.is_length && wanted.class != Class::Float;
        if !wanted.is_like(value.number) && !counts {
            bail!(Input, "`{name}` is `{type_name}`, but was given {value}; pass it as {wanted}");
        }
        if value.integer().is_some_and(|integer| !wanted.holds(integer)) {
            bail!(Input, "`{name}` is `{type_name}`, which cannot hold {value}");
        }
        Ok(value.bytes(self.size.unwrap_or(wanted.size)))
    }

    /// The bytes to pass for a value of the type `given`, of which only the size is known.
    pub fn encode_bytes(&self, bytes: &[u8], given: &str) -> Result<Encoded> {
        let Self { name, type_name, .. } = self;
        if self.kind != ArgKind::Scalar {
            bail!(Input, "`{name}` is `{type_name}` and takes a buffer, but was given a {given}");
        }
        if let Some(size) = self.size.or(self.number.map(|number| number.size)).filter(|&size| size != bytes.len()) {
            bail!(Input, "`{name}` is `{type_name}`, of {size} bytes, but was given a {given}, of {}", bytes.len());
        }
        Ok(bytes.into())
    }

    /// Element types are compared where both are plain numbers.
    pub fn check_element(&self, element: Element) -> Result<()> {
        let Self { name, type_name, .. } = self;
        if self.kind != ArgKind::Buffer {
            bail!(Input, "`{name}` is `{type_name}` and takes a number, not a buffer of {}", element.name);
        }
        if let Some((wanted, _)) = self.number.zip(element.number).filter(|(wanted, given)| !wanted.is_like(*given)) {
            bail!(
                Input,
                "`{name}` is `{type_name}`, but the buffer holds {}; make it a buffer of {wanted}",
                element.name
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalar(type_name: &str, size: usize) -> Parameter {
        Parameter { size: Some(size), ..Parameter::new("n", 0, type_name, ArgKind::Scalar) }
    }

    #[test]
    fn a_value_is_passed_only_if_it_arrives_unchanged() {
        assert_eq!(scalar("unsigned int", 4).encode(4096.into()).unwrap()[..], [0, 16, 0, 0]);
        assert_eq!(scalar("short", 2).encode(258usize.into()).unwrap()[..], [2, 1]);
        assert_eq!(scalar("short", 4).encode((-2i16).into()).unwrap()[..], [0xfe, 0xff, 0xff, 0xff]);
        assert_eq!(scalar("float", 4).encode(1f32.into()).unwrap()[..], 1f32.to_le_bytes());
        assert_eq!(scalar("ap_uint<16>", 2).encode(7u16.into()).unwrap()[..], [7, 0]);
        for (parameter, value, words) in [
            (scalar("unsigned int", 4), Scalar::from(-1), "cannot hold -1 (i32)"),
            (scalar("short", 2), 40_000usize.into(), "cannot hold 40000 (usize)"),
            (scalar("unsigned long long", 8), 1u32.into(), "was given 1 (u32); pass it as u64"),
            (scalar("int", 4), 1.5f32.into(), "was given 1.5 (f32); pass it as i32"),
            (scalar("float", 4), 1.5.into(), "was given 1.5 (f64); pass it as f32"),
            (scalar("double", 8), 1usize.into(), "pass it as f64"),
            (scalar("ap_uint<64>", 8), 1u32.into(), "of 8 bytes"),
        ] {
            let message = parameter.encode(value).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn a_name_that_vitis_changed_is_found() {
        let parameters = [Parameter { name: "out_r".into(), ..scalar("int", 4) }];
        assert_eq!(Parameter::find(&parameters, "out").unwrap(), 0);
    }
}
