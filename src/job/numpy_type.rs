//! The NumPy type that has the layout of a C type, as Python, for messages.

use crate::arrays::tuple;
use crate::xclbin::data_type::{DataType, Field, Form};

/// What to pass to `np.dtype`.
pub(super) fn of(data_type: &DataType) -> String {
    let size = data_type.size;
    match &data_type.form {
        Form::Integer { is_signed: true } | Form::Arbitrary { is_signed: true } => format!("'i{size}'"),
        Form::Integer { .. } | Form::Arbitrary { .. } => format!("'u{size}'"),
        Form::Bool => "'?'".to_owned(),
        Form::Float => format!("'f{size}'"),
        Form::BitField { .. } if matches!(size, 1 | 2 | 4 | 8) => format!("'u{size}'"),
        Form::Bus | Form::Unknown | Form::BitField { .. } => format!("('u1', ({size},))"),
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
    }
}

/// The fields of a `.npy` cannot overlap. So a union is its largest member, and bit fields that
/// share a byte are one integer.
fn add_fields(owner: &DataType, start: usize, all: &mut Vec<Field>) {
    let fields: Vec<&Field> = match &owner.form {
        Form::Struct(fields) => fields.iter().collect(),
        Form::Union(members) => members.iter().rev().max_by_key(|member| member.data_type.size).into_iter().collect(),
        _ => return all.push(Field { name: format!("at_{start}"), offset: start, data_type: owner.clone() }),
    };
    for field in fields {
        let offset = start.saturating_add(field.offset);
        match (&field.data_type.form, all.last_mut()) {
            (Form::BitField { .. }, Some(last)) if offset.saturating_sub(last.offset) < last.data_type.size => {
                last.name = format!("{}_{}", last.name, field.name);
                last.data_type.size = offset.saturating_sub(last.offset).saturating_add(field.data_type.size);
            }
            _ if field.name.is_empty() => add_fields(&field.data_type, offset, all),
            _ => all.push(Field { offset, ..field.clone() }),
        }
    }
}
