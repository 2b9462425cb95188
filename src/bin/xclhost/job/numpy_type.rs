//! The NumPy type that has the layout of a C type.

use serde_json::{Value, json};
use xclhost_arrays::{Dtype, tuple};
use xclhost_base::Result;
use xclhost_xclbin::data_type::{DataType, Field, Form};

/// The type of a file that holds such values.
pub fn dtype(data_type: &DataType) -> Result<Dtype> {
    Dtype::from_descr(&descr(data_type).0)
}

/// As the header of a `.npy` describes it: the type of an element, and the shape if it is an array.
fn descr(data_type: &DataType) -> (Value, Vec<usize>) {
    let size = data_type.size;
    match &data_type.form {
        Form::Array { element, count } => {
            let (element, shape) = descr(element);
            (element, [vec![*count], shape].concat())
        }
        Form::Struct(_) | Form::Union(_) => {
            let (mut fields, mut entries, mut end) = (Vec::new(), Vec::new(), 0);
            add_fields(data_type, 0, &mut fields);
            let padding = |from: usize, to: usize| (to > from).then(|| json!(["", format!("|V{}", to - from)]));
            for field in fields {
                let (element, shape) = descr(&field.data_type);
                entries.extend(padding(end, field.offset));
                entries.push(json!([field.name, element, shape]));
                end = field.offset.saturating_add(field.data_type.size);
            }
            entries.extend(padding(end, size));
            (entries.into(), Vec::new())
        }
        _ => match number_code(data_type) {
            Some(code) => (format!("={code}").into(), Vec::new()),
            None => ("|u1".into(), vec![size]),
        },
    }
}

/// Such as `f4`, for a type that NumPy has as one number.
fn number_code(data_type: &DataType) -> Option<String> {
    let kind = match data_type.form {
        Form::Integer { is_signed: true } | Form::Arbitrary { is_signed: true } => 'i',
        Form::Integer { .. } | Form::Arbitrary { .. } => 'u',
        Form::BitField { .. } if matches!(data_type.size, 1 | 2 | 4 | 8) => 'u',
        Form::Bool => 'b',
        Form::Float => 'f',
        _ => return None,
    };
    Some(format!("{kind}{}", data_type.size))
}

/// What to pass to `np.dtype`, for messages.
pub fn of(data_type: &DataType) -> String {
    let size = data_type.size;
    match &data_type.form {
        Form::Array { .. } => {
            // An array of arrays is one array of several dimensions.
            let (mut element, mut shape) = (data_type, Vec::new());
            while let Form::Array { element: inner, count } = &element.form {
                shape.push(*count);
                element = inner;
            }
            if matches!(element.form, Form::Bus | Form::Unknown) {
                shape.push(element.size);
                return format!("('u1', {})", tuple(&shape));
            }
            format!("({}, {})", of(element), tuple(&shape))
        }
        Form::Struct(_) | Form::Union(_) => {
            let mut fields = Vec::new();
            add_fields(data_type, 0, &mut fields);
            let list = |part: fn(&Field) -> String| fields.iter().map(part).collect::<Vec<_>>().join(", ");
            format!(
                "{{'names': [{}], 'formats': [{}], 'offsets': [{}], 'itemsize': {size}}}",
                list(|field| format!("'{}'", field.name)),
                list(|field| of(&field.data_type)),
                list(|field| field.offset.to_string())
            )
        }
        _ => number_code(data_type).map_or_else(|| format!("('u1', ({size},))"), |code| format!("'{code}'")),
    }
}

/// The fields of a `.npy` cannot overlap. So a union is its largest member, and bit fields that
/// share a byte are one integer.
fn add_fields(owner: &DataType, start: usize, all: &mut Vec<Field>) {
    let fields: Vec<&Field> = match &owner.form {
        Form::Struct(fields) => fields.iter().collect(),
        Form::Union(members) => members.iter().rev().max_by_key(|member| member.data_type.size).into_iter().collect(),
        _ => return all.push(Field::new(format!("at_{start}"), start, owner.clone())),
    };
    for field in fields {
        let offset = start.saturating_add(field.offset);
        match (&field.data_type.form, all.last_mut()) {
            (Form::BitField { .. }, Some(last)) if offset.saturating_sub(last.offset) < last.data_type.size => {
                last.name = format!("{}_{}", last.name, field.name);
                last.data_type.size = offset.saturating_sub(last.offset).saturating_add(field.data_type.size);
            }
            _ if field.name.is_empty() => add_fields(&field.data_type, offset, all),
            _ => all.push(Field::new(&field.name, offset, field.data_type.clone())),
        }
    }
}
