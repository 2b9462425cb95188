//! The types in debug information, and whether the CPU lays them out as the hardware does.

use gimli::{AttributeValue, DebuggingInformationEntry, EndianSlice, LittleEndian, UnitOffset, UnitRef};

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Entry<'a> = DebuggingInformationEntry<Slice<'a>>;

const ARBITRARY_PRECISION: [&str; 4] = ["ap_int<", "ap_uint<", "ap_fixed<", "ap_ufixed<"];
/// How many classes may wrap a stream.
const MAX_WRAPPERS: usize = 3;
const NEWER_HEADERS: &str = "AMD's 2019 ap_int.h does that, so use a width of 128, 256, 512 or 1024 bits at an offset that is a multiple of it, \
     or set XCLHOST_HLS_INCLUDE to Vitis's headers or AMD's hls-utilities";

/// A type, with typedefs and qualifiers seen through.
#[derive(Debug)]
pub(super) enum Type {
    Void,
    Data(Data),
    Array(Box<Type>),
    Pointer(Box<Type>),
    Reference(Box<Type>),
    /// `hls::stream`, of this element. It can be a port if it is from our header.
    Stream {
        element: Data,
        ours: bool,
    },
    Other,
}

/// A number, a vector or a struct.
#[derive(Clone, Debug, Default)]
pub(super) struct Data {
    pub name: String,
    pub size: u64,
    /// The bits that the hardware has of it, or for `hls::axis`, of its data.
    pub bits: u64,
    /// How its layout here differs from the hardware's, and the remedy.
    pub flaw: Option<String>,
    /// What the hardware aligns it to, if it holds a wide integer. Otherwise the CPU agrees.
    wide_alignment: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Unit<'u, 'a>(pub UnitRef<'u, Slice<'a>>);

impl Type {
    /// An array's element, or else the type itself.
    pub fn element(self) -> Self {
        if let Self::Array(element) = self { element.element() } else { self }
    }
}

impl<'a> Unit<'_, 'a> {
    pub fn type_of(self, owner: &Entry<'a>) -> gimli::Result<Type> {
        self.read(owner, 0)
    }

    /// `depth` counts the structs round it. A pointer in one is not followed, since it may lead back.
    fn read(self, owner: &Entry<'a>, depth: usize) -> gimli::Result<Type> {
        let entry = match owner.attr_value(gimli::DW_AT_type) {
            None => return Ok(Type::Void),
            Some(AttributeValue::UnitRef(offset)) => self.0.entry(offset)?,
            Some(_) => return Ok(Type::Other),
        };
        let name = self.text(&entry, gimli::DW_AT_name)?;
        let size = number(&entry, gimli::DW_AT_byte_size).unwrap_or(0);
        let inner = || self.read(&entry, depth);
        Ok(match entry.tag() {
            gimli::DW_TAG_typedef => match (inner()?, name) {
                (Type::Data(data), Some(name)) if data.name == "struct" => Type::Data(Data { name, ..data }),
                (inner, _) => inner,
            },
            gimli::DW_TAG_array_type if entry.has_attr(gimli::DW_AT_GNU_vector) => self.vector(&entry, inner()?)?,
            gimli::DW_TAG_array_type => Type::Array(Box::new(inner()?)),
            gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type | gimli::DW_TAG_restrict_type => inner()?,
            gimli::DW_TAG_enumeration_type if entry.has_attr(gimli::DW_AT_type) => inner()?,
            gimli::DW_TAG_base_type | gimli::DW_TAG_enumeration_type => {
                let name = number_name(&entry, size).map(Into::into).or(name).unwrap_or_default();
                let flaw =
                    (name == "long double").then(|| "the hardware has no `long double`; use `double`".to_owned());
                Type::Data(Data { flaw, ..Data::plain(name, size) })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                self.record(&entry, Data::plain(name.unwrap_or_else(|| "struct".to_owned()), size), depth)?
            }
            _ if depth > 0 => Type::Other,
            gimli::DW_TAG_pointer_type => Type::Pointer(Box::new(inner()?)),
            gimli::DW_TAG_reference_type => Type::Reference(Box::new(inner()?)),
            _ => Type::Other,
        })
    }

    fn vector(self, entry: &Entry<'a>, element: Type) -> gimli::Result<Type> {
        let count = |range: &Entry<'a>| {
            number(range, gimli::DW_AT_count).or_else(|| Some(number(range, gimli::DW_AT_upper_bound)? + 1))
        };
        Ok(match (element, self.children(Some(entry.offset()))?.first().and_then(count)) {
            (Type::Data(element), Some(count)) => {
                Type::Data(Data::plain("struct".to_owned(), element.size * count.next_power_of_two()))
            }
            _ => Type::Other,
        })
    }

    fn record(self, entry: &Entry<'a>, mut data: Data, depth: usize) -> gimli::Result<Type> {
        let children = self.children(Some(entry.offset()))?;
        let first = |tag| children.iter().find(|child| child.tag() == tag);
        let argument = || {
            first(gimli::DW_TAG_template_type_parameter).map_or(Ok(Type::Other), |found| self.read(found, depth + 1))
        };
        let is = |template: &str| data.name.starts_with(template);
        if ARBITRARY_PRECISION.into_iter().any(is) {
            let width =
                first(gimli::DW_TAG_template_value_parameter).and_then(|found| number(found, gimli::DW_AT_const_value));
            return Ok(Type::Data(data.with_width(width)));
        }
        if (depth <= MAX_WRAPPERS && is("stream<")) || (depth == 0 && is("burst_maxi<")) {
            return Ok(match argument()? {
                Type::Data(element) if is("stream<") => Type::Stream { element, ours: self.is_ours(&children)? },
                element if is("burst_maxi<") => Type::Pointer(Box::new(element)),
                _ => Type::Other,
            });
        }
        if is("axis<") {
            match argument()? {
                Type::Data(payload) => data.bits = payload.bits,
                Type::Void => data.bits = 8,
                _ => {}
            }
        }
        let is_stored = |child: &&Entry<'a>| {
            matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && !child.has_attr(gimli::DW_AT_declaration)
        };
        let members: Vec<_> = children.iter().filter(is_stored).collect();
        for member in &members {
            match self.read(member, depth + 1)? {
                stream @ Type::Stream { .. } if members.len() == 1 => return Ok(stream),
                other => data.add(other.element(), number(member, gimli::DW_AT_data_member_location).unwrap_or(0)),
            }
        }
        if !data.size.is_multiple_of(data.wide_alignment) {
            let padded = data.size.next_multiple_of(data.wide_alignment);
            let flaw =
                format!("`{}` has {} bytes here and {padded} in hardware; {NEWER_HEADERS}", data.name, data.size);
            data.flaw.get_or_insert(flaw);
        }
        Ok(Type::Data(data))
    }

    /// A stream with a depth has the members of its base.
    fn is_ours(self, members: &[Entry<'a>]) -> gimli::Result<bool> {
        for member in members {
            if let (gimli::DW_TAG_inheritance, Some(AttributeValue::UnitRef(base))) =
                (member.tag(), member.attr_value(gimli::DW_AT_type))
            {
                return self.is_ours(&self.children(Some(base))?);
            }
            if self.text(member, gimli::DW_AT_name)?.as_deref() == Some("xclhost_port") {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn children(self, parent: Option<UnitOffset>) -> gimli::Result<Vec<Entry<'a>>> {
        let mut tree = self.0.entries_tree(parent)?;
        let (mut nodes, mut entries) = (tree.root()?.children(), Vec::new());
        while let Some(node) = nodes.next()? {
            entries.push(node.entry().clone());
        }
        Ok(entries)
    }

    pub fn text(self, entry: &Entry<'a>, attribute: gimli::DwAt) -> gimli::Result<Option<String>> {
        entry
            .attr_value(attribute)
            .map(|value| Ok(self.0.attr_string(value)?.to_string_lossy().into_owned()))
            .transpose()
    }
}

impl Data {
    fn plain(name: String, size: u64) -> Self {
        Self { name, size, bits: size * 8, flaw: None, wide_alignment: 1 }
    }

    /// The hardware keeps such a number in a power of two of bytes, aligned to its size.
    fn with_width(self, bits: Option<u64>) -> Self {
        let Some(bits) = bits else { return self };
        let stored = bits.div_ceil(8).next_power_of_two();
        let flaw = (stored != self.size)
            .then(|| format!("`{}` has {} bytes here and {stored} in hardware; {NEWER_HEADERS}", self.name, self.size));
        Self { bits, flaw, wide_alignment: if stored > 8 { stored } else { 1 }, ..self }
    }

    fn add(&mut self, member: Type, offset: u64) {
        let flaw = match member {
            Type::Data(member) => {
                self.wide_alignment = self.wide_alignment.max(member.wide_alignment);
                let moved = offset.next_multiple_of(member.wide_alignment);
                let misplaced = || {
                    format!(
                        "`{}` has its `{}` at byte {offset} here and {moved} in hardware; {NEWER_HEADERS}",
                        self.name, member.name
                    )
                };
                (moved != offset).then(misplaced).or(member.flaw)
            }
            _ => Some(format!(
                "`{}` holds a pointer or a reference, which means nothing on a card; store an index",
                self.name
            )),
        };
        self.flaw = self.flaw.take().or(flaw);
    }
}

pub(super) fn number(entry: &Entry<'_>, attribute: gimli::DwAt) -> Option<u64> {
    entry.attr_value(attribute)?.udata_value()
}

/// Compilers spell integer types differently. These are the spellings that Vitis uses.
pub(super) fn number_name(entry: &Entry<'_>, size: u64) -> Option<&'static str> {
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
