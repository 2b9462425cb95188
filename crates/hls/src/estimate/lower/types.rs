//! What hardware makes of each type.

use crate::estimate::graph::Width;
use crate::front::{Length, Origin, Program, TemplateArgument, TypeId, TypeKind};
use crate::syntax::referred;

/// How a number is represented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numeric {
    Integer(Width),
    /// `is_rounded` says that a conversion to it rounds or saturates, which takes logic.
    Fixed {
        bits: u32,
        is_rounded: bool,
    },
    Float(u32),
}

impl Numeric {
    pub fn width(self) -> Width {
        match self {
            Self::Integer(width) => width,
            Self::Fixed { bits, .. } | Self::Float(bits) => Width::plain(bits),
        }
    }
}

/// What a value of some type is made of.
pub enum Shape<'p> {
    /// A number, a pointer, or anything else that is handled as one value.
    Single,
    /// An array or a `std::array`. Its length is not always known.
    Array(TypeId, Option<u64>),
    /// An `hls::vector` or a complex number, whose elements are always moved together.
    Lanes(TypeId, u64),
    Fields(Vec<(&'p str, TypeId)>),
}

pub fn numeric(program: &Program, ty: TypeId) -> Option<Numeric> {
    let ty = &program[referred(program, ty)];
    Some(match &ty.kind {
        TypeKind::Bool => Numeric::Integer(Width::BOOL),
        &TypeKind::Integer { bits, is_signed } | &TypeKind::ApInt { bits, is_signed } => {
            Numeric::Integer(Width { bits, is_signed: Some(is_signed) })
        }
        &TypeKind::ApFixed { bits, .. } => {
            Numeric::Fixed { bits, is_rounded: ty.name.contains("AP_RND") || ty.name.contains("AP_SAT") }
        }
        &TypeKind::Float { bits } => Numeric::Float(bits.min(64)),
        TypeKind::Class(class) if class.path == "half" => Numeric::Float(16),
        // These stand for some bits of an `ap_int` or an `ap_fixed`.
        TypeKind::Class(class) if class.origin == Origin::Amd && class.path.ends_with("_ref") => {
            let bits = match class.arguments.first() {
                _ if class.path.ends_with("bit_ref") => 1,
                Some(&TemplateArgument::Integer(bits)) => bits as u32,
                _ => 64,
            };
            Numeric::Integer(Width { bits, is_signed: Some(false) })
        }
        _ => return None,
    })
}

pub fn width(program: &Program, ty: TypeId) -> Width {
    let whole = || Width::plain(program.bits(referred(program, ty)).map_or(64, |bits| bits.min(1 << 20) as u32));
    numeric(program, ty).map_or_else(whole, Numeric::width)
}

pub fn is_complex(program: &Program, ty: TypeId) -> bool {
    matches!(&program[referred(program, ty)].kind, TypeKind::Class(class) if class.path.ends_with("complex"))
}

pub fn shape(program: &Program, ty: TypeId) -> Shape<'_> {
    let ty = referred(program, ty);
    match &program[ty].kind {
        &TypeKind::Array { element, length } => {
            Shape::Array(element, if let Length::Fixed(length) = length { Some(length) } else { None })
        }
        &TypeKind::Vector { element, length } => Shape::Lanes(element, length),
        TypeKind::Class(class) => match (&*class.path, &class.arguments[..]) {
            ("std::array", &[TemplateArgument::Type(element), TemplateArgument::Integer(length)]) => {
                Shape::Array(element, length.try_into().ok())
            }
            ("std::complex" | "hls::x_complex", &[TemplateArgument::Type(part)]) => Shape::Lanes(part, 2),
            (path, _) if class.is_union || path == "hls::burst_maxi" || numeric(program, ty).is_some() => Shape::Single,
            _ => {
                let inherited = class.bases.iter().flat_map(|&base| match shape(program, base) {
                    Shape::Fields(fields) => fields,
                    _ => Vec::new(),
                });
                Shape::Fields(inherited.chain(class.fields.iter().map(|field| (&*field.name, field.ty))).collect())
            }
        },
        _ => Shape::Single,
    }
}
