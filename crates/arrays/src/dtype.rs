//! The type of an array's elements, as NumPy describes it.

use std::fmt;

use serde_json::Value;
use xclhost_base::{Cause, ErrorKind, Result, bail};

/// The largest element. This limit and the next are far above any real record.
const MAX_BYTES: usize = 1 << 30;
/// The most values in one element.
const MAX_LEAVES: usize = 1 << 20;

/// The type of an array's elements: NumPy's `dtype`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dtype {
    /// A type that has no fields.
    Plain(Plain),
    /// A structured type. Its padding is listed among its fields, without a name.
    Record(Vec<Field>),
}

/// A type that has no fields: a number, a time, a string or raw bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plain {
    /// NumPy's letter: `i`, `u`, `f`, `b`, `c`, `V` and so on.
    pub kind: char,
    /// Its size in bytes.
    pub size: usize,
    is_big_endian: bool,
    /// The unit of a time, such as `[ns]`.
    unit: String,
}

/// A field of a record. It is an array if it has a shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
}

/// One number, or one run of bytes, within an element.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// Where it is in the element, such as `.hits[2].x`.
    pub path: String,
    /// Its offset in bytes from the start of the element.
    pub offset: usize,
    /// Its type.
    pub plain: Plain,
}

/// Why the `descr` of a `.npy` header is not a type that can be used.
#[derive(Debug, thiserror::Error)]
enum DtypeError {
    #[error("it holds Python objects, which no kernel can take; save an array of numbers")]
    PythonObjects,
    #[error("`{code}` is not one of NumPy's types")]
    UnknownCode { code: String },
    #[error("{descr} is not one of NumPy's types")]
    UnknownDescr { descr: Value },
    #[error("{field} is not a field of a record")]
    BadField { field: Value },
    #[error("one element is over the limit of {MAX_BYTES} bytes or {MAX_LEAVES} values")]
    TooLarge,
}

impl Cause for DtypeError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

impl Plain {
    /// The little-endian type with this letter and this size in bytes.
    pub fn new(kind: char, size: usize) -> Self {
        Self { kind, size, is_big_endian: false, unit: String::new() }
    }

    /// The type with this name in Rust, NumPy or C, such as `f32`, `float32` or `float`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (letters, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
        let (kind, size) = match (letters, bits.trim_end_matches("_t").parse::<usize>().ok()) {
            ("bool", None) => ('b', 1),
            ("char", None) => ('i', 1),
            ("short", None) => ('i', 2),
            ("int", None) => ('i', 4),
            ("uint" | "unsigned", None) => ('u', 4),
            ("float", None) => ('f', 4),
            ("double", None) => ('f', 8),
            ("i" | "int", Some(bits @ (8 | 16 | 32 | 64))) => ('i', bits / 8),
            ("u" | "uint", Some(bits @ (8 | 16 | 32 | 64))) => ('u', bits / 8),
            ("f" | "float", Some(bits @ (16 | 32 | 64))) => ('f', bits / 8),
            ("c" | "complex", Some(bits @ (64 | 128))) => ('c', bits / 8),
            _ => return None,
        };
        Some(Self::new(kind, size))
    }

    /// Reads NumPy's short form, such as `<f4`.
    fn parse(text: &str) -> Result<Self> {
        let mut rest = text.trim_start_matches(['<', '>', '|', '=']).chars();
        let (kind, rest) = (rest.next().unwrap_or('?'), rest.as_str());
        let (count, unit) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
        let size = count
            .parse::<usize>()
            .ok()
            .filter(|&count| count <= MAX_BYTES)
            .map(|count| if kind == 'U' { 4 * count } else { count });
        let is_plain_unit = unit.chars().all(|c| c.is_ascii_alphanumeric() || "[]".contains(c));
        match (kind, size) {
            ('O', _) => bail!(DtypeError::PythonObjects),
            ('b', Some(size @ 1))
            | ('i' | 'u' | 'm' | 'M', Some(size @ (1 | 2 | 4 | 8)))
            | ('f', Some(size @ (2 | 4 | 8 | 16)))
            | ('c', Some(size @ (8 | 16 | 32)))
            | ('V' | 'S' | 'U', Some(size))
                if is_plain_unit =>
            {
                Ok(Self { kind, size, is_big_endian: text.starts_with('>'), unit: unit.to_owned() })
            }
            _ => bail!(DtypeError::UnknownCode { code: text.to_owned() }),
        }
    }

    /// The size of the units whose bytes are reversed in the other byte order.
    fn word_size(&self) -> usize {
        match self.kind {
            'V' | 'S' => 1,
            'U' => 4,
            'c' => self.size / 2,
            _ => self.size,
        }
    }
}

impl Dtype {
    /// Reads the `descr` of a header.
    pub fn from_descr(descr: &Value) -> Result<Self> {
        let field = |field: &Value| {
            let bad_field = || DtypeError::BadField { field: field.clone() }.into_error();
            // A field that has a title is named by the pair `(title, name)`.
            let name = field[0].as_str().or(field[0][1].as_str()).ok_or_else(bad_field)?.to_owned();
            let shape = field.get(2).map_or(Some(Vec::new()), shape).ok_or_else(bad_field)?;
            Ok(Field { name, dtype: Self::from_descr(&field[1])?, shape })
        };
        let dtype = match descr {
            Value::String(text) => Self::Plain(Plain::parse(text)?),
            Value::Array(fields) => Self::Record(fields.iter().map(field).collect::<Result<_>>()?),
            other => bail!(DtypeError::UnknownDescr { descr: other.clone() }),
        };
        if dtype.total(&|plain| plain.size) > MAX_BYTES || dtype.total(&|_| 1) > MAX_LEAVES {
            bail!(DtypeError::TooLarge);
        }
        Ok(dtype)
    }

    /// The `descr` of a `.npy` header for this type, as a Python literal.
    pub fn descr(&self) -> String {
        match self {
            Self::Plain(plain @ Plain { kind, size, unit, .. }) => {
                let order = if plain.word_size() == 1 {
                    '|'
                } else if plain.is_big_endian {
                    '>'
                } else {
                    '<'
                };
                format!("'{order}{kind}{}{unit}'", if *kind == 'U' { size / 4 } else { *size })
            }
            Self::Record(fields) => {
                let field = |Field { name, dtype, shape }: &Field| {
                    let escape = |c: char| {
                        if c.is_ascii_alphanumeric() || "_ -.".contains(c) {
                            c.into()
                        } else {
                            format!("\\U{:08x}", u32::from(c))
                        }
                    };
                    let shape = if shape.is_empty() { String::new() } else { format!(", {}", tuple(shape)) };
                    format!("('{}', {}{shape})", name.chars().map(escape).collect::<String>(), dtype.descr())
                };
                format!("[{}]", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The size of one element in bytes.
    pub fn size(&self) -> usize {
        self.total(&|plain| plain.size)
    }

    /// The sum of `of` over every value in one element, padding included.
    fn total(&self, of: &dyn Fn(&Plain) -> usize) -> usize {
        let field =
            |field: &Field| field.shape.iter().fold(field.dtype.total(of), |total, &side| total.saturating_mul(side));
        match self {
            Self::Plain(plain) => of(plain),
            Self::Record(fields) => fields.iter().map(field).fold(0, usize::saturating_add),
        }
    }

    /// The same type in this machine's byte order.
    pub fn native(&self) -> Self {
        match self {
            Self::Plain(plain) => Self::Plain(Plain { is_big_endian: false, ..plain.clone() }),
            Self::Record(fields) => Self::Record(
                fields.iter().map(|field| Field { dtype: field.dtype.native(), ..field.clone() }).collect(),
            ),
        }
    }

    /// Every value in an element, without the padding. A complex number counts as two values.
    pub fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        self.add_leaves(String::new(), 0, &mut leaves);
        leaves
    }

    fn add_leaves(&self, path: String, mut offset: usize, leaves: &mut Vec<Leaf>) {
        match self {
            Self::Plain(plain) if plain.kind == 'c' => {
                let half = Plain { kind: 'f', size: plain.size / 2, ..plain.clone() };
                let parts = [("real", offset), ("imag", offset + half.size)];
                leaves.extend(parts.map(|(part, offset)| Leaf {
                    path: format!("{path}.{part}"),
                    offset,
                    plain: half.clone(),
                }));
            }
            Self::Plain(plain) => leaves.push(Leaf { path, offset, plain: plain.clone() }),
            Self::Record(fields) => {
                for Field { name, dtype, shape } in
                    fields.iter().filter(|field| field.dtype.size() > 0 && !field.shape.contains(&0))
                {
                    for item in 0..shape.iter().product() {
                        if !name.is_empty() {
                            dtype.add_leaves(format!("{path}.{name}{}", index(item, shape)), offset, leaves);
                        }
                        offset += dtype.size();
                    }
                }
            }
        }
    }

    /// The offset and size of each big-endian word in an element. Their bytes are reversed when the array is read.
    pub(crate) fn swapped_words(&self) -> Vec<(usize, usize)> {
        let foreign = self.leaves().into_iter().filter(|leaf| leaf.plain.is_big_endian && leaf.plain.word_size() > 1);
        let words = |Leaf { offset, plain, .. }| {
            (offset..offset + plain.size).step_by(plain.word_size()).map(move |at| (at, plain.word_size()))
        };
        foreign.flat_map(words).collect()
    }
}

/// Reads a shape from a header.
pub(super) fn shape(sides: &Value) -> Option<Vec<usize>> {
    sides.as_array()?.iter().map(|side| side.as_u64()?.try_into().ok()).collect()
}

/// A shape as Python prints it, such as `(3,)` or `(3, 4)`.
pub fn tuple(sides: &[usize]) -> String {
    format!(
        "({}{})",
        sides.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
        if sides.len() == 1 { "," } else { "" }
    )
}

/// The index of element number `item` in an array of this shape, such as `[1, 2]`. It is empty if there are no axes.
pub(super) fn index(mut item: usize, shape: &[usize]) -> String {
    let mut sides: Vec<String> = shape
        .iter()
        .rev()
        .map(|&side| {
            let at = item % side;
            item /= side;
            at.to_string()
        })
        .collect();
    sides.reverse();
    if shape.is_empty() { String::new() } else { format!("[{}]", sides.join(", ")) }
}

/// NumPy's name.
impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(Plain { kind: 'b', .. }) => f.write_str("bool"),
            Self::Plain(Plain { kind: 'i', size, .. }) => write!(f, "int{}", 8 * size),
            Self::Plain(Plain { kind: 'u', size, .. }) => write!(f, "uint{}", 8 * size),
            Self::Plain(Plain { kind: 'f', size, .. }) => write!(f, "float{}", 8 * size),
            Self::Plain(Plain { kind: 'c', size, .. }) => write!(f, "complex{}", 8 * size),
            other => f.write_str(&other.descr()),
        }
    }
}
