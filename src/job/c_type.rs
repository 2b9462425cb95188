//! What a parameter's C type says about the values that it takes.

use crate::arrays::number::{encode, whole};
use crate::arrays::{ArrayFile, Dtype, Number, Plain, Spec};
use crate::error::{Result, bail};
use crate::runtime::{Class, Parameter};

/// An `ap_int`, `ap_fixed` or one of their unsigned twins.
struct Arbitrary {
    is_signed: bool,
    bits: u32,
    fraction: i32,
}

/// A template's name without its namespace, and its arguments.
fn template(type_name: &str) -> Option<(&str, Vec<&str>)> {
    let (name, rest) = type_name.split_once('<')?;
    Some((name.rsplit([' ', ':']).next()?, rest.rsplit_once('>')?.0.split(',').map(str::trim).collect()))
}

impl Arbitrary {
    fn of(type_name: &str) -> Option<Self> {
        let (name, arguments) = template(type_name)?;
        let bits: u16 = arguments[0].parse().ok().filter(|&bits| bits > 0)?;
        let fraction = match name {
            "ap_int" | "ap_uint" => 0,
            "ap_fixed" | "ap_ufixed" => i32::from(bits) - i32::from(arguments.get(1)?.parse::<i16>().ok()?),
            _ => return None,
        };
        Some(Self { is_signed: !name.starts_with("ap_u"), bits: bits.into(), fraction })
    }

    /// The integer that holds its bits in memory.
    fn container(&self) -> Plain {
        Plain::new(if self.is_signed { 'i' } else { 'u' }, self.bits.div_ceil(8).next_power_of_two() as usize)
    }
}

/// The type of a scalar, or of a buffer's elements, where that is known.
pub(super) fn plain(parameter: &Parameter) -> Option<Plain> {
    let type_name = &parameter.type_name;
    let of_number = |number: crate::runtime::Number| match number.class {
        _ if type_name.contains("bool") => Plain::new('b', 1),
        Class::Signed => Plain::new('i', number.size),
        Class::Unsigned => Plain::new('u', number.size),
        Class::Float => Plain::new('f', number.size),
    };
    let inner = template(type_name)
        .and_then(|(name, arguments)| Some((name, of_number(crate::runtime::Number::from_c(arguments[0])?))));
    match inner {
        Some(("vector", component)) => Some(component),
        Some(("complex", Plain { kind: 'f', size, .. })) => Some(Plain::new('c', 2 * size)),
        // A wider one is a bus, into which any type may be packed.
        _ => parameter
            .number
            .map(of_number)
            .or(Arbitrary::of(type_name).filter(|found| found.bits <= 64).map(|found| found.container())),
    }
}

/// Refuses an array that the kernel would read as something else.
pub(super) fn check(parameter: &Parameter, dtype: &Dtype, file: &Spec) -> Result<()> {
    match plain(parameter).map(Dtype::Plain) {
        Some(wanted) if wanted != *dtype => {
            let (name, type_name, path) = (&parameter.name, &parameter.type_name, file.path.display());
            let scale = Arbitrary::of(type_name)
                .filter(|found| found.fraction != 0)
                .map(|found| format!(", scaled by 2**{}", found.fraction));
            bail!(
                Input,
                "{path} is of {dtype}, but `{name}` is `{type_name}`; make it {wanted}{}",
                scale.unwrap_or_default()
            )
        }
        _ => Ok(()),
    }
}

/// The bytes of a scalar argument: from a number, from `NUMBER:TYPE`, or for a struct, from a file.
pub(super) fn scalar(parameter: &Parameter, text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let typed = text
        .rsplit_once(':')
        .and_then(|(value, name)| Some((Number::parse(value).map(|_| value)?, Plain::named(name)?)));
    match (Arbitrary::of(&parameter.type_name).zip(Number::parse(text)), parameter.number.and(plain(parameter)), typed)
    {
        (Some((arbitrary, number)), ..) => {
            let Arbitrary { is_signed, bits, fraction } = arbitrary;
            let raw =
                if fraction == 0 { number } else { Number::Double((number.as_float() * 2f64.powi(fraction)).round()) };
            let said = if fraction == 0 { text.to_owned() } else { format!("{text} times 2**{fraction}") };
            let value = whole(&said, raw, is_signed, bits)?;
            bytes.extend(value.to_le_bytes());
            bytes.resize(parameter.size.unwrap_or(arbitrary.container().size), if value < 0 { 0xff } else { 0 });
        }
        (None, Some(plain), _) => {
            encode(text, &plain, &mut bytes)?;
            // An old xclbin may give a short a whole register.
            let is_negative = plain.kind == 'i' && bytes.last().is_some_and(|&top| top >= 0x80);
            bytes.resize(parameter.size.unwrap_or(plain.size), if is_negative { 0xff } else { 0 });
        }
        (None, None, Some((value, plain))) => encode(value, &plain, &mut bytes)?,
        _ if Number::parse(text).is_some() => bail!(
            Input,
            "only the size of this type is known; say what the number is, as in {text}:u32, or give a .npy file"
        ),
        _ => bytes = ArrayFile::open(&Spec::parse(text)?, plain(parameter).map(Dtype::Plain).as_ref())?.read_all()?,
    }
    if let Some(size) = parameter.size.filter(|&size| size != bytes.len()) {
        bail!(
            Input,
            "it takes {size} bytes, and {text} has {}; for a struct, use a NumPy type with `align=True`",
            bytes.len()
        );
    }
    Ok(bytes)
}
