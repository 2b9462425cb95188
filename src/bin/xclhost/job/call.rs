//! Matches what was typed with the kernel's signature.

use std::path::{Path, PathBuf};

use xclhost::{Kernel, Parameter, Signature};
use xclhost_arrays as arrays;
use xclhost_arrays::{ArrayFile, Dtype, Format, Layout, Number, Spec};
use xclhost_base::text::printable;
use xclhost_base::{About, Result, bail, error, files};
use xclhost_xclbin::ArgKind;

use super::{Request, c_type};

/// A value for each parameter.
pub(super) struct Call {
    pub arguments: Vec<Argument>,
    /// The number of events, in a batch.
    pub events: Option<usize>,
    /// For an elementwise kernel, the position and value of its count.
    pub count: Option<(usize, usize)>,
}

pub(super) enum Argument {
    Scalar(Vec<u8>),
    Array(Box<Array>),
}

pub(super) struct Array {
    pub name: String,
    /// In a batch this has the events as its first axis, unless it is constant.
    pub layout: Layout,
    pub input: Option<ArrayFile>,
    pub output: Option<Spec>,
    pub expected: Option<ArrayFile>,
    /// Whether every event of a batch gets the whole of it.
    pub is_constant: bool,
}

impl Array {
    pub fn is_result(&self) -> bool {
        self.output.is_some() || self.expected.is_some()
    }

    /// The file to write, if any, and its format.
    pub fn file(&self) -> Option<(&Path, Format)> {
        self.output.as_ref().map(|spec| (spec.path.as_path(), spec.format().unwrap_or(Format::Raw)))
    }
}

/// What was said of one parameter.
#[derive(Clone, Copy, Default)]
struct Given<'a> {
    value: Option<&'a str>,
    constant: Option<&'a str>,
    output: Option<&'a str>,
    expected: Option<&'a str>,
}

impl Call {
    pub fn new(kernel: &Kernel, request: &Request) -> Result<Self> {
        let signature = kernel.signature();
        let parameters = signature.parameters();
        let given =
            sort_out(&signature, request).map_err(|cause| error!(Input, "{cause}\nThe kernel is {signature}"))?;
        check_pipes(&given)?;
        let open = |parameter: &Parameter, text: &str, usual: Option<&Dtype>| {
            let (spec, known) =
                (Spec::for_argument(text, parameter.name())?, c_type::plain(parameter).map(Dtype::Plain));
            if Number::parse(text).is_some() && !spec.path.exists() {
                bail!(
                    Input,
                    "`{}` is `{}` and takes a file, but was given the number {text}",
                    parameter.name(),
                    parameter.type_name()
                );
            }
            let file = ArrayFile::open(&spec, known.as_ref().or(usual))?;
            c_type::check(parameter, &file.layout.dtype, &spec).map(|()| file)
        };
        let input = |(parameter, given): (&Parameter, &Given<'_>)| {
            given
                .value
                .or(given.constant)
                .filter(|_| parameter.kind() == ArgKind::Buffer)
                .map(|text| open(parameter, text, None))
                .transpose()
        };
        let inputs = parameters.iter().zip(&given).map(input).collect::<Result<Vec<_>>>()?;
        let first = inputs
            .iter()
            .zip(&given)
            .find_map(|(input, given)| given.value.and(input.as_ref()))
            .map(|file| file.layout.clone());
        let events = request
            .batch
            .then(|| {
                first
                    .as_ref()
                    .map(Layout::rows)
                    .ok_or_else(|| error!(Input, "--batch needs an input file, whose first axis is the events"))
            })
            .transpose()?;

        let mut arguments = Vec::new();
        for ((parameter, given), input) in parameters.iter().zip(&given).zip(inputs) {
            let name = parameter.name();
            if parameter.kind() != ArgKind::Buffer {
                let bytes = c_type::scalar(parameter, given.value.unwrap_or_default());
                arguments.push(Argument::Scalar(
                    bytes.map_err(|e| e.about(format_args!("`{name}` is `{}`", parameter.type_name())))?,
                ));
                continue;
            }
            let output = given.output.map(|text| output_spec(text, name, input.as_ref())).transpose()?;
            let own = input.as_ref().map(|file| &file.layout);
            let usual = output
                .as_ref()
                .and_then(|spec| spec.dtype.as_ref())
                .or(own.or(first.as_ref()).map(|layout| &layout.dtype));
            let expected = given.expected.map(|text| open(parameter, text, usual)).transpose()?;
            let golden = expected.as_ref().map(|file| &file.layout);
            let layout = result_layout(parameter, output.as_ref(), golden.or(own), first.as_ref(), events)?;
            let is_constant = given.constant.is_some();
            for file in input.iter().chain(&expected) {
                let (path, found) = (file.path.display(), &file.layout);
                if let Some(events) = events.filter(|&events| !is_constant && found.rows() != events) {
                    bail!(
                        Input,
                        "{path} has {} events, and the first input has {events}; give an array that all events share with --const",
                        found.rows()
                    );
                }
                if (&found.dtype, found.count()) != (&layout.dtype, layout.count()) {
                    bail!(Input, "{path} is {found}, but `{name}` is to be {layout}; make them agree");
                }
            }
            arguments.push(Argument::Array(
                Array { name: name.to_owned(), layout, input, output, expected, is_constant }.into(),
            ));
        }
        let mut call = Self { arguments, events, count: None };
        call.count =
            signature.elementwise_count().map(|name| signature.position(name)).transpose()?.and_then(|position| {
                Some((position, Number::parse(given[position].value?)?.as_whole()?.try_into().ok()?))
            });
        call.check_count(parameters)?;
        call.check_files(request).map(|()| call)
    }

    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.arguments
            .iter()
            .filter_map(|argument| if let Argument::Array(array) = argument { Some(&**array) } else { None })
    }

    /// What one launch gets of an array.
    pub fn share(&self, array: &Array) -> Layout {
        if self.events.is_some() && !array.is_constant { array.layout.row() } else { array.layout.clone() }
    }

    /// The one case in which we know that a kernel would run off its arrays.
    fn check_count(&self, parameters: &[Parameter]) -> Result<()> {
        let Some((position, count)) = self.count else { return Ok(()) };
        match self.arrays().find(|array| !array.is_constant && self.share(array).count() < count) {
            Some(short) => bail!(
                Input,
                "`{}` is {count}, but `{}` has only {} elements",
                parameters[position].name(),
                short.name,
                self.share(short).count()
            ),
            None => Ok(()),
        }
    }

    /// Refuses outputs that cannot be written, or that would destroy an input or each other.
    fn check_files(&self, request: &Request) -> Result<()> {
        let outputs: Vec<&Spec> = self.arrays().filter_map(|array| array.output.as_ref()).collect();
        for (position, output) in outputs.iter().enumerate() {
            check_format(output, request)?;
            let collides = |other: &&Spec| {
                let are_members = [other, output].iter().all(|spec| spec.format() == Some(Format::Npz));
                files::is_same_place(&other.path, &output.path)
                    && !(are_members && other.member_name() != output.member_name())
            };
            if outputs[..position].iter().any(collides)
                || request.trace.as_ref().is_some_and(|trace| files::is_same_place(trace, &output.path))
            {
                bail!(Input, "{} is named for two outputs; give each its own file", output.path.display());
            }
        }

        let arrays = self.arrays().flat_map(|array| array.input.iter().chain(&array.expected));
        let mut read: Vec<PathBuf> = arrays.map(|file| file.path.clone()).collect();
        // A struct's value comes from a file too.
        read.extend(request.values.iter().filter_map(|(_, text)| Some(Spec::parse(text).ok()?.path)));
        read.push(request.source.path().to_owned());
        for path in outputs.iter().map(|output| &output.path).chain(&request.trace) {
            let replaced_input = self
                .arrays()
                .filter(|array| array.file().is_some_and(|file| file.0 == path))
                .find_map(|array| array.input.as_ref().filter(|input| files::is_same_file(&input.path, path)));
            if replaced_input.and_then(|input| input.member.as_ref()).is_some_and(|member| !member.is_alone) {
                bail!(Input, "{} has other arrays, which would be lost; give the output another name", path.display());
            }
            if read.iter().any(|other| files::is_same_file(other, path))
                && !(request.in_place && replaced_input.is_some())
            {
                bail!(
                    Input,
                    "{} is an input too; give the output another name, or pass --in-place to replace the same argument's input",
                    path.display()
                );
            }
            // Better now than after an hour's work.
            files::Draft::new(path)?;
        }
        Ok(())
    }
}

/// An array that replaces itself in an `.npz` keeps its name there.
fn output_spec(text: &str, argument: &str, input: Option<&ArrayFile>) -> Result<Spec> {
    let mut spec = Spec::for_argument(text, argument)?;
    if let Some(ArrayFile { path, member: Some(member), .. }) = input
        && files::is_same_file(path, &spec.path)
    {
        spec.member.get_or_insert_with(|| member.name.clone());
    }
    Ok(spec)
}

/// Says so before the run if an output cannot have the format that its name promises.
fn check_format(output: &Spec, request: &Request) -> Result<()> {
    let path = printable(&output.path.to_string_lossy());
    if request.batch && (output.is_gzip() || output.format() == Some(Format::Npz)) {
        bail!(Input, "{path}: a batch writes .npy or raw binary, not .npz or .gz; give the output another ending");
    }
    if let Some(ending) = output.unsupported_ending() {
        log::warn!(
            "{path}: xclhost does not write .{ending} files, so this one gets the array's raw bytes; \
            name a .npy file and convert that, or name it .bin"
        );
    }
    Ok(())
}

/// A pipe can be read only once. A second reader would find it empty, or wait for ever.
fn check_pipes(given: &[Given<'_>]) -> Result<()> {
    let texts = given.iter().flat_map(|given| [given.value, given.constant, given.expected]).flatten();
    let paths = texts.filter_map(|text| Some(Spec::parse(text).ok()?.path));
    let pipes: Vec<PathBuf> = paths.filter(|path| arrays::is_pipe(path)).collect();
    for (position, pipe) in pipes.iter().enumerate() {
        if pipes[..position].iter().any(|other| files::is_same_file(other, pipe)) {
            bail!(Input, "{} is a pipe, which can be read only once; save its data to a file", pipe.display());
        }
    }
    Ok(())
}

fn sort_out<'a>(signature: &Signature, request: &'a Request) -> Result<Vec<Given<'a>>> {
    let parameters = signature.parameters();
    type Field<'a> = for<'b> fn(&'b mut Given<'a>) -> &'b mut Option<&'a str>;
    let mut all = vec![Given::default(); parameters.len()];
    let lists: [(_, _, Field<'a>); 4] = [
        ("", &request.values, |given| &mut given.value),
        ("--const", &request.constants, |given| &mut given.constant),
        ("--out", &request.outputs, |given| &mut given.output),
        ("--expect", &request.expected, |given| &mut given.expected),
    ];
    for (option, list, field) in lists {
        for (name, text) in list {
            let position = signature.position(name)?;
            if !option.is_empty() && parameters[position].kind() != ArgKind::Buffer {
                bail!(Input, "`{name}` is not an array, so it cannot follow {option}");
            }
            let given = &mut all[position];
            if field(given).replace(text).is_some()
                || (given.constant.is_some() && given.value.or(given.output).or(given.expected).is_some())
            {
                bail!(Input, "`{name}` is given twice; keep one");
            }
        }
    }
    match parameters
        .iter()
        .zip(&all)
        .find(|(_, given)| given.value.or(given.constant).or(given.output).or(given.expected).is_none())
    {
        Some((parameter, _)) if parameter.kind() == ArgKind::Buffer => {
            let name = parameter.name();
            bail!(Input, "`{name}` is missing; give {name}=FILE for an input, or --out {name}=FILE")
        }
        Some((parameter, _)) => bail!(Input, "`{0}` is missing; give {0}=VALUE", parameter.name()),
        None => Ok(all),
    }
}

/// From the output's own words, else from the argument's other file, else from the first input.
fn result_layout(
    parameter: &Parameter,
    output: Option<&Spec>,
    own: Option<&Layout>,
    first: Option<&Layout>,
    events: Option<usize>,
) -> Result<Layout> {
    let known = c_type::plain(parameter).map(Dtype::Plain);
    let stated = output.and_then(|spec| spec.dtype.clone()).or(own.map(|layout| layout.dtype.clone())).or(known);
    let dtype = match (stated, first) {
        (None, Some(first)) => Some(c_type::inherited(parameter, &first.dtype)?),
        (stated, _) => stated,
    };
    let for_each = output
        .and_then(|spec| spec.shape.as_ref())
        .map(|shape| events.into_iter().chain(shape.iter().copied()).collect());
    let Some((dtype, shape)) = dtype.zip(for_each.or(own.or(first).map(|layout| layout.shape.clone()))) else {
        bail!(Input, "nothing says how large `{0}` is; write it as in --out {0}=FILE:f32:4096", parameter.name());
    };
    output.map(|spec| c_type::check(parameter, &dtype, spec)).transpose()?;
    Layout::new(dtype, shape)
}
