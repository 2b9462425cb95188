//! Reads a kernel's signature from the debug information of the compiled library, so that names,
//! types and sizes are the compiler's own.

use gimli::{AttributeValue, DebuggingInformationEntry, Dwarf, EndianSlice, LittleEndian, UnitOffset, UnitRef};
use object::{Object, ObjectSection};

use crate::error::{Doing, Result, bail};
use crate::xclbin::STUB_PREFIX;

type Slice<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = DebuggingInformationEntry<Slice<'a>>;

#[derive(Debug)]
pub(super) struct Signature {
    pub parameters: Vec<Parameter>,
    /// The function's exported C++ symbol, if it is not `extern "C"`.
    pub mangled: Option<String>,
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub name: String,
    pub type_name: String,
    /// The size of a scalar, or `None` for a pointer.
    pub scalar_size: Option<u64>,
}

/// A type, with typedefs and qualifiers seen through.
enum Type {
    Void,
    Number { name: String, size: u64 },
    Record(String),
    Pointer(Box<Type>),
    Reference(Box<Type>),
    Other,
}

struct Function {
    returns: Type,
    parameters: Vec<(Option<String>, Type)>,
    mangled: Option<String>,
}

pub(super) fn read(library: &[u8], kernel: &str) -> Result<Signature> {
    const ACTION: &str = "read the compiler's debug information";
    let file = object::File::parse(library).doing(ACTION)?;
    let section = |id: gimli::SectionId| file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
    let dwarf = Dwarf::load(|id| section(id).map(|data| EndianSlice::new(data, LittleEndian))).doing(ACTION)?;
    let Some(function) = find(&dwarf, kernel).doing(ACTION)? else {
        bail!(
            Environment,
            "the compiler wrote no debug information for `{kernel}`; remove any options from CXX, or use g++ or clang++"
        );
    };
    if !matches!(function.returns, Type::Void) {
        bail!(
            Input,
            "the kernel `{kernel}` returns a value, which XRT cannot collect; make it `void`, and write results through a pointer"
        );
    }
    let parameters = function.parameters.into_iter().enumerate().map(|(index, (name, kind))| {
        parameter(name.unwrap_or_else(|| format!("arg{index}")), kind)
            .map_err(|e| e.about(format_args!("kernel `{kernel}`")))
    });
    Ok(Signature { parameters: parameters.collect::<Result<_>>()?, mangled: function.mangled })
}

fn parameter(name: String, kind: Type) -> Result<Parameter> {
    let is_stream = |kind: &Type| matches!(kind, Type::Record(name) if name.starts_with("stream<"));
    let what = match kind {
        Type::Number { name: type_name, size } => return Ok(Parameter { name, type_name, scalar_size: Some(size) }),
        Type::Pointer(target) | Type::Reference(target) if is_stream(&target) => "a stream".to_owned(),
        Type::Pointer(target) => match *target {
            Type::Void => return Ok(Parameter { name, type_name: "void*".to_owned(), scalar_size: None }),
            Type::Number { name: target, .. } | Type::Record(target) => {
                return Ok(Parameter { name, type_name: format!("{target}*"), scalar_size: None });
            }
            _ => "a pointer to a pointer or a function".to_owned(),
        },
        Type::Reference(_) => "a reference".to_owned(),
        Type::Record(record) => format!("a `{record}` passed by value"),
        Type::Void | Type::Other => "neither".to_owned(),
    };
    bail!(
        Input,
        "arguments must be pointers to data or plain numbers, and `{name}` is {what}; pass it through a pointer"
    )
}

/// Another source may have a static function of the same name, so look beside the kernel's stub.
fn find(dwarf: &Dwarf<Slice<'_>>, kernel: &str) -> gimli::Result<Option<Function>> {
    let stub = format!("{STUB_PREFIX}{kernel}");
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = Unit(unit.unit_ref(dwarf));
        let (mut has_stub, mut definition) = (false, None);
        for entry in unit.children(None)? {
            if entry.tag() == gimli::DW_TAG_subprogram && !entry.has_attr(gimli::DW_AT_declaration) {
                match unit.text(&entry, gimli::DW_AT_name)? {
                    Some(name) if name == stub => has_stub = true,
                    Some(name) if name == kernel => definition = Some(entry),
                    _ => {}
                }
            }
        }
        if let (true, Some(entry)) = (has_stub, definition) {
            return unit.function(&entry).map(Some);
        }
    }
    Ok(None)
}

#[derive(Clone, Copy)]
struct Unit<'u, 'a>(UnitRef<'u, Slice<'a>>);

impl<'a> Unit<'_, 'a> {
    fn function(self, entry: &Entry<'a>) -> gimli::Result<Function> {
        let mut parameters = Vec::new();
        for child in self.children(Some(entry.offset()))? {
            if child.tag() == gimli::DW_TAG_formal_parameter {
                parameters.push((self.text(&child, gimli::DW_AT_name)?, self.type_of(&child)?));
            }
        }
        let mangled = self
            .text(entry, gimli::DW_AT_linkage_name)?
            .filter(|name| name.starts_with("_Z") && entry.has_attr(gimli::DW_AT_external));
        Ok(Function { returns: self.type_of(entry)?, parameters, mangled })
    }

    fn type_of(self, owner: &Entry<'a>) -> gimli::Result<Type> {
        let entry = match owner.attr_value(gimli::DW_AT_type) {
            None => return Ok(Type::Void),
            Some(AttributeValue::UnitRef(offset)) => self.0.entry(offset)?,
            Some(_) => return Ok(Type::Other),
        };
        let name = self.text(&entry, gimli::DW_AT_name)?;
        let size = entry.attr_value(gimli::DW_AT_byte_size).and_then(|size| size.udata_value()).unwrap_or(0);
        Ok(match entry.tag() {
            gimli::DW_TAG_typedef => match (self.type_of(&entry)?, name) {
                (Type::Record(inner), Some(name)) if inner == "struct" => Type::Record(name),
                (inner, _) => inner,
            },
            gimli::DW_TAG_array_type
                if entry.has_attr(gimli::DW_AT_GNU_vector) && owner.tag() == gimli::DW_TAG_typedef =>
            {
                Type::Record("struct".to_owned())
            }
            // An array is met only behind a pointer, as the rows of a table.
            gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type
            | gimli::DW_TAG_array_type => self.type_of(&entry)?,
            gimli::DW_TAG_enumeration_type if entry.has_attr(gimli::DW_AT_type) => self.type_of(&entry)?,
            gimli::DW_TAG_base_type => {
                Type::Number { name: number_name(&entry, size).map(Into::into).or(name).unwrap_or_default(), size }
            }
            gimli::DW_TAG_pointer_type => Type::Pointer(Box::new(self.type_of(&entry)?)),
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                Type::Reference(Box::new(self.type_of(&entry)?))
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                Type::Record(name.unwrap_or_else(|| "struct".to_owned()))
            }
            _ => Type::Other,
        })
    }

    fn children(self, parent: Option<UnitOffset>) -> gimli::Result<Vec<Entry<'a>>> {
        let mut tree = self.0.entries_tree(parent)?;
        let (mut nodes, mut entries) = (tree.root()?.children(), Vec::new());
        while let Some(node) = nodes.next()? {
            entries.push(node.entry().clone());
        }
        Ok(entries)
    }

    fn text(self, entry: &Entry<'a>, attribute: gimli::DwAt) -> gimli::Result<Option<String>> {
        entry
            .attr_value(attribute)
            .map(|value| Ok(self.0.attr_string(value)?.to_string_lossy().into_owned()))
            .transpose()
    }
}

/// Compilers spell integer types differently. These are the spellings that Vitis uses.
fn number_name(entry: &Entry<'_>, size: u64) -> Option<&'static str> {
    let names = match entry.attr_value(gimli::DW_AT_encoding)? {
        AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => {
            ["char", "short", "int", "long long"]
        }
        AttributeValue::Encoding(gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char) => {
            ["unsigned char", "unsigned short", "unsigned int", "unsigned long long"]
        }
        _ => return None,
    };
    names.get(size.checked_ilog2()? as usize).copied()
}
