//! Compares a NumPy type with the C type that a kernel will read its bytes as.

use std::collections::HashMap;
use std::ops::Range;

use xclhost_arrays::{Dtype, Plain};
use xclhost_xclbin::data_type::{DataType, Field, Form};

/// A struct of unknown fields that is this large may be a bus, with several records in it.
const SMALLEST_BUS: usize = 16;
/// A file whose element spans more structs than this has only the first ones compared.
const MAX_REPEATS: usize = 1 << 16;

/// How the two differ, in the words of a message.
#[derive(Debug)]
pub enum Difference {
    /// The kernel would misread the data.
    Wrong(String),
    /// It may do so.
    Doubtful(String),
}

/// The most serious difference, if there is one. `wanted` is `None` where the image has only its name.
pub fn compare(given: &Dtype, wanted: Option<&DataType>) -> Option<Difference> {
    match (given, wanted) {
        (Dtype::Plain(plain), Some(wanted)) => compare_plain(plain, wanted),
        (Dtype::Plain(_), None) => None,
        (Dtype::Record(_), Some(wanted)) => Record::new(given).compare(wanted),
        (Dtype::Record(_), None) => Record::new(given).misaligned().map(Difference::Doubtful),
    }
}

/// A plain array may hold a struct's bytes, or its fields one after another.
fn compare_plain(given: &Plain, wanted: &DataType) -> Option<Difference> {
    let holds = format!("it holds {}, and `{}` holds", Dtype::Plain(given.clone()), wanted.name);
    // Bytes and unsigned words are how people write down the bits of anything.
    let (is_float, size) = match given.kind {
        'f' => (true, given.size),
        'c' => (true, given.size / 2),
        'i' if given.size > 1 => (false, given.size),
        _ => return None,
    };
    match wanted.float_size() {
        Some(own) if is_float && own == size => None,
        Some(own) if is_float => Some(Difference::Wrong(format!("{holds} only float{}", 8 * own))),
        Some(own) => Some(Difference::Doubtful(format!("{holds} only float{}", 8 * own))),
        None => {
            let other = number_unlike(wanted, is_float, size)?;
            Some(Difference::Doubtful(format!("{holds} `{}`", other.name)))
        }
    }
}

/// The first number in a type that is not a float, or not an integer, of this size.
fn number_unlike(data_type: &DataType, is_float: bool, size: usize) -> Option<&DataType> {
    let is_like = match &data_type.form {
        Form::Struct(fields) => return fields.iter().find_map(|field| number_unlike(&field.data_type, is_float, size)),
        Form::Array { element, .. } => return number_unlike(element, is_float, size),
        Form::Float => is_float && data_type.size == size,
        Form::Integer { .. } | Form::Arbitrary { .. } | Form::Bool => !is_float && data_type.size == size,
        Form::BitField { .. } => !is_float,
        // A bus or a union may hold anything.
        _ => true,
    };
    if is_like { None } else { Some(data_type) }
}

/// One number in a record, or one run of raw bytes.
struct Value {
    /// Such as `.hits[2].x`.
    path: String,
    bytes: Range<usize>,
    plain: Plain,
}

impl Value {
    fn is_raw(&self) -> bool {
        matches!(self.plain.kind, 'V' | 'S' | 'U')
    }

    fn describe(&self) -> String {
        format!("`{}`, {} at byte {}", shown(&self.path), Dtype::Plain(self.plain.clone()), self.bytes.start)
    }
}

struct Record {
    size: usize,
    /// In the order of their offsets.
    values: Vec<Value>,
    /// Where each value starts, and each array or inner record.
    starts: HashMap<String, usize>,
}

impl Record {
    fn new(dtype: &Dtype) -> Self {
        let (mut values, mut starts) = (Vec::new(), HashMap::new());
        for leaf in dtype.leaves() {
            for end in leaf.path.match_indices(['.', '[']).map(|(end, _)| end).chain([leaf.path.len()]) {
                starts.entry(leaf.path[..end].to_owned()).or_insert(leaf.offset);
            }
            values.push(Value {
                path: leaf.path,
                bytes: leaf.offset..leaf.offset + leaf.plain.size,
                plain: leaf.plain,
            });
        }
        starts.remove("");
        Self { size: dtype.size(), values, starts }
    }

    fn compare(&self, wanted: &DataType) -> Option<Difference> {
        let inner = wanted.unwrapped();
        let sizes = format!("its records have {} bytes, and `{}` has {}", self.size, wanted.name, wanted.size);
        let is_multiple = self.size > 0 && self.size.is_multiple_of(wanted.size);
        let is_part = wanted.size.is_multiple_of(self.size);
        match &inner.form {
            Form::Bus => None,
            Form::Unknown if self.size == wanted.size => None,
            Form::Unknown => {
                let is_array = is_multiple && self.values.iter().all(|value| value.path.contains('['));
                let is_bus = is_part && wanted.size >= SMALLEST_BUS && self.misaligned().is_none();
                Some(if is_array || is_bus { Difference::Doubtful(sizes) } else { Difference::Wrong(sizes) })
            }
            _ if self.size == wanted.size => self.at(wanted, 0, ""),
            // Several records fill one array.
            Form::Array { element, .. } if is_part && element.size > 0 => self.compare(element),
            _ if is_multiple && !self.has_a_field_of(wanted) => {
                let offsets = (0..self.size).step_by(wanted.size).take(MAX_REPEATS);
                worst(offsets.map(|offset| self.at(wanted, offset, &wanted.name)))
            }
            _ => Some(Difference::Wrong(match self.at(wanted, 0, "") {
                Some(Difference::Wrong(what) | Difference::Doubtful(what)) => format!("{sizes}; {what}"),
                None => sizes,
            })),
        }
    }

    fn has_a_field_of(&self, wanted: &DataType) -> bool {
        let Form::Struct(fields) = &wanted.form else { return false };
        fields.iter().any(|field| self.starts.contains_key(&format!(".{}", field.name)))
    }

    /// A value that is not where a C compiler would put it.
    fn misaligned(&self) -> Option<String> {
        let is_misaligned = |value: &&Value| !value.is_raw() && !value.bytes.start.is_multiple_of(value.plain.size);
        let value = self.values.iter().find(is_misaligned)?;
        Some(format!("it has {}, where only a packed struct would", value.describe()))
    }

    fn overlapping(&self, bytes: &Range<usize>) -> &[Value] {
        let rest = &self.values[self.values.partition_point(|value| value.bytes.end <= bytes.start)..];
        &rest[..rest.partition_point(|value| value.bytes.start < bytes.end)]
    }

    /// Compares the part of the struct that is at `offset`, and is called `path`. Names may differ,
    /// but one that both have must be in the same place.
    fn at(&self, wanted: &DataType, offset: usize, path: &str) -> Option<Difference> {
        let bytes = offset..offset.saturating_add(wanted.size);
        let field = || match shown(path) {
            "" => format!("the kernel reads `{}` at byte {offset}", wanted.name),
            name => format!("the field `{name}` is `{}` at byte {offset}", wanted.name),
        };
        // The two may divide an array into different elements.
        let start = if path.ends_with(']') { None } else { self.starts.get(path) };
        match (start, &wanted.form) {
            (Some(start), _) if !bytes.contains(start) => {
                return Some(Difference::Wrong(format!("{}, but the file has it at byte {start}", field())));
            }
            (Some(_), Form::BitField { first_bit: first_bit @ 1.. }) => {
                return Some(Difference::Wrong(format!(
                    "{}, from bit {first_bit} on, which NumPy cannot express",
                    field()
                )));
            }
            _ => {}
        }
        let found = self.overlapping(&bytes);
        let Some(first) = found.first() else {
            let is_padding = ["pad", "reserved", "unused"].iter().any(|word| path.to_lowercase().contains(word));
            return (!is_padding).then(|| Difference::Doubtful(format!("{}, where the file has no field", field())));
        };
        if found.iter().all(Value::is_raw) {
            return None;
        }
        let mismatch = |value: &Value| format!("{}, where the file has {}", field(), value.describe());
        match &wanted.form {
            Form::Bus | Form::Unknown => None,
            Form::BitField { .. } => {
                found.iter().find(|value| value.plain.kind == 'f').map(|value| Difference::Wrong(mismatch(value)))
            }
            Form::Array { element, count } => {
                let end = found[found.len() - 1].bytes.end.saturating_add(1).min(bytes.end);
                let offsets = (offset..end).step_by(element.size.max(1)).take(MAX_REPEATS.min(*count));
                worst(offsets.enumerate().map(|(index, offset)| self.at(element, offset, &format!("{path}[{index}]"))))
            }
            Form::Struct(fields) => worst(fields.iter().map(|field| self.field(field, offset, path))),
            Form::Union(members) => {
                let differences = members.iter().map(|member| self.field(member, offset, path));
                // One member that fits is enough.
                let differences: Vec<Difference> = differences.collect::<Option<_>>()?;
                differences.into_iter().min_by_key(|difference| matches!(difference, Difference::Wrong(_)))
            }
            // The bytes of one number, as an array.
            _ if found.len() == wanted.size
                && found.len() > 1
                && found.iter().all(|value| value.path.ends_with(']')) =>
            {
                None
            }
            _ if first.bytes != bytes => Some(Difference::Wrong(mismatch(first))),
            form => match (form, first.plain.kind) {
                (Form::Float, 'f') => None,
                // The bits of a `half`.
                (Form::Float, 'u') if wanted.size == 2 => None,
                (Form::Float, _) | (_, 'f') => Some(Difference::Wrong(mismatch(first))),
                (Form::Integer { is_signed }, kind @ ('i' | 'u')) if *is_signed != (kind == 'i') => {
                    // The compiler chooses the sign of these.
                    let has_sign = wanted.name != "char" && !wanted.name.starts_with("enum ");
                    has_sign.then(|| Difference::Doubtful(mismatch(first)))
                }
                _ => None,
            },
        }
    }

    fn field(&self, field: &Field, offset: usize, path: &str) -> Option<Difference> {
        let path = if field.name.is_empty() { path.to_owned() } else { format!("{path}.{}", field.name) };
        let offset = offset.saturating_add(field.offset);
        match &field.data_type.form {
            // A base class shares its owner's path, but need not start where that does.
            Form::Struct(fields) if field.name.is_empty() => {
                worst(fields.iter().map(|inner| self.field(inner, offset, &path)))
            }
            Form::Union(_) if field.name.is_empty() && self.starts.contains_key(&path) => {
                self.at(&field.data_type, offset, &format!("{path}.(union)"))
            }
            _ => self.at(&field.data_type, offset, &path),
        }
    }
}

/// The first that is wrong, or else the first that is doubtful.
fn worst(differences: impl Iterator<Item = Option<Difference>>) -> Option<Difference> {
    let mut doubt = None;
    for difference in differences.flatten() {
        if matches!(difference, Difference::Wrong(_)) {
            return Some(difference);
        }
        doubt.get_or_insert(difference);
    }
    doubt
}

fn shown(path: &str) -> &str {
    path.trim_start_matches('.')
}
