//! The options that give a def its arguments.

use std::num::ParseIntError;
use std::str::FromStr;

use clap::Args;
use itertools::Itertools;

use super::archives::{Archive, check_element};
use super::failure::{Failure, Outcome};
use super::files::{Format, TensorFile};
use super::values;
use crate::{Call, Kernel, Operand, Role, Tensor, View};

/// One `--in`.
#[derive(Clone)]
enum Input {
    Archive(TensorFile),
    /// A parameter, a file, and the name of the array in it.
    File(String, TensorFile, String),
    Scalar(String, String),
}

impl FromStr for Input {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Input, Self::Err> {
        let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '\\', '.']);
        match text.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, value)) => Ok(match (array_in_archive(value), value.parse()) {
                (Some((file, array)), _) => Input::File(name.into(), file, array.into()),
                (None, Ok(file)) => Input::File(name.into(), file, name.into()),
                (None, Err(_)) => Input::Scalar(name.into(), value.into()),
            }),
            None => match text.parse() {
                Ok(TensorFile { format: Format::Npy, .. }) => Err("an .npy file needs a name: write NAME=FILE.npy"),
                Ok(file) => Ok(Input::Archive(file)),
                Err(_) => Err("write NAME=FILE.npy, NAME=2.5, FILE.npz or FILE.safetensors"),
            },
        }
    }
}

/// Splits `ARCHIVE:ARRAY`. Both may hold colons of their own.
fn array_in_archive(text: &str) -> Option<(TensorFile, &str)> {
    text.match_indices(':').find_map(|(at, _)| {
        let file = text[..at].parse().ok().filter(|file: &TensorFile| file.format != Format::Npy)?;
        Some((file, &text[at + 1..]))
    })
}

/// Reads one `--size`.
pub fn parse_size(text: &str) -> Result<(String, i64), String> {
    parse_named(text, "size")
}

/// Reads `NAME=NUMBER`. An error calls the number a `noun`.
pub fn parse_named<T: FromStr<Err = ParseIntError>>(text: &str, noun: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=NUMBER")?;
    Ok((name.trim().into(), value.trim().parse().map_err(|cause| format!("`{value}` is not a {noun}: {cause}"))?))
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub struct InputArgs {
    /// One array (A=a.npy, W=model.safetensors:0.weight), one scalar or size (alpha=2.5), or every array of an .npz or .safetensors file
    ///
    /// An input with a name wins over an archive, and a later archive over an earlier one.
    #[arg(long = "in", value_name = "NAME=FILE[:ARRAY]|NAME=VALUE|FILE")]
    inputs: Vec<Input>,

    /// Sizes that no input gives
    #[arg(long = "size", value_name = "M=64,K=32", value_delimiter = ',', value_parser = parse_size)]
    sizes: Vec<(String, i64)>,

    /// Seeded random data for the inputs not given: floats in [0, 1), and integers below the least extent
    #[arg(long)]
    pub random: bool,

    /// Treat these inputs as constants, such as weights: what depends on them alone is computed once
    #[arg(long, value_name = "W,B", value_delimiter = ',')]
    bind: Vec<String>,

    /// Treat every input but these as a constant
    #[arg(long, value_name = "X,Y", value_delimiter = ',', conflicts_with = "bind")]
    bind_except: Vec<String>,
}

/// The arguments of a def, as far as they are given.
pub struct Inputs<'a> {
    kernel: &'a Kernel,
    sizes: &'a [(String, i64)],
    /// One for each parameter.
    tensors: Vec<Option<Tensor>>,
    /// The archives, if they have left some tensor out.
    archives: Vec<Archive<'a>>,
}

impl InputArgs {
    /// Fixes the inputs that are to be constants. With `random`, those that are not given are made up.
    pub fn bind(&self, kernel: Kernel, random: bool) -> Outcome<Kernel> {
        let kernel = self.instance(kernel)?;
        if self.bind.is_empty() && self.bind_except.is_empty() {
            return Ok(kernel);
        }
        let signature = kernel.signature();
        for name in self.bind.iter().chain(&self.bind_except) {
            signature.position(name)?;
        }
        let is_constant = |param: &Operand| match self.bind.is_empty() {
            true => !param.is_written() && !self.bind_except.iter().any(|name| name == param.name()),
            false => self.bind.iter().any(|name| name == param.name()),
        };
        let inputs = self.read(&kernel)?;
        inputs.warn_of_near_misses(is_constant);
        let arguments = signature.params().iter().zip(inputs.complete(random)?.0);
        let constants = arguments.filter(|(param, _)| is_constant(param));
        Ok(kernel.bind(constants.map(|(param, tensor)| (param.name(), tensor)))?)
    }

    /// The instance of a generic def that the arrays in the files call for.
    fn instance(&self, kernel: Kernel) -> Outcome<Kernel> {
        let Some(generic) = &kernel.signature().generic else { return Ok(kernel) };
        let mut known = Vec::new();
        for (position, param) in generic.params.iter().enumerate() {
            if kernel.instance_if_known(known.clone())?.is_err() && (param.element.is_some() || param.pack.is_some()) {
                known.extend(self.array(&param.name)?.map(|tensor| (position, tensor.element(), tensor.shape().len())));
            }
        }
        Ok(kernel.instance(known)?.clone())
    }

    /// The array that some file gives a parameter.
    fn array(&self, param: &str) -> Outcome<Option<Tensor>> {
        let named_last = self.inputs.iter().sorted_by_key(|input| !matches!(input, Input::Archive(_)));
        for input in named_last.rev() {
            let found = match input {
                Input::Scalar(name, _) if name == param => return Ok(None),
                Input::File(name, file, array) if name == param => file.read(&[array])?.pop().flatten(),
                Input::Archive(file) => file.read(&[param])?.pop().flatten(),
                _ => None,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Reads what the command line gives, and warns of a schedule that is not for it.
    pub fn load<'a>(&'a self, kernel: &'a Kernel) -> Outcome<Inputs<'a>> {
        let mut inputs = self.read(kernel)?;
        inputs.warn_of_near_misses(|_| true);
        if kernel.def().options.tuning.is_some() {
            super::program::warn_of_unused_schedule(&inputs.call()?)?;
        }
        Ok(inputs)
    }

    fn read<'a>(&'a self, kernel: &'a Kernel) -> Outcome<Inputs<'a>> {
        let tensors = kernel.signature().params().iter().map(|_| None).collect();
        let mut inputs = Inputs { kernel, sizes: &self.sizes, tensors, archives: Vec::new() };
        let is_bound = |name| kernel.signature().bound.iter().any(|(operand, _)| operand.name() == name);
        for input in &self.inputs {
            match input {
                Input::Archive(_) => {}
                Input::Scalar(name, _) | Input::File(name, ..) if is_bound(name) => {}
                Input::Scalar(name, text) => inputs.set(name, |param| values::parse(param, text))?,
                Input::File(name, file, array) => inputs.set(name, |param| {
                    let Some(tensor) = file.read(&[array])?.pop().flatten() else {
                        return Err(Archive::list(file)?.lacks(array, name));
                    };
                    check_element(param, &tensor, file).map(|()| tensor)
                })?,
            }
        }
        let archives = self.inputs.iter().filter_map(|input| match input {
            Input::Archive(file) => Some(file),
            _ => None,
        });
        archives.clone().rev().try_for_each(|file| inputs.fill_from(file))?;
        let first_missing = inputs.missing().next().map(|param| param.name().to_owned());
        if let Some(name) = first_missing {
            inputs.archives = archives.map(Archive::list).try_collect()?;
            if let Some(idle) = inputs.archives.iter().find(|archive| !archive.serves(kernel.def().whole_signature())) {
                return Err(idle.lacks(&name, &name));
            }
        }
        Ok(inputs)
    }
}

impl Inputs<'_> {
    fn params(&self) -> &[Operand] {
        self.kernel.signature().params()
    }

    fn set(&mut self, name: &str, read: impl FnOnce(&Operand) -> Outcome<Tensor>) -> Outcome {
        let Some(position) = self.params().iter().position(|param| param.name() == name) else {
            return Err(Failure::data(format_args!("there is no parameter `{name}` in `{}`", self.kernel.signature())));
        };
        if self.tensors[position].is_some() {
            return Err(Failure::usage(format_args!("--in gives `{name}` twice")));
        }
        self.tensors[position] = Some(read(&self.params()[position])?);
        Ok(())
    }

    fn fill_from(&mut self, archive: &TensorFile) -> Outcome {
        let missing = self.tensors.iter().positions(Option::is_none).collect_vec();
        let read = archive.read(&missing.iter().map(|&position| self.params()[position].name()).collect_vec())?;
        for (position, tensor) in missing.into_iter().zip(read) {
            tensor.iter().try_for_each(|tensor| check_element(&self.params()[position], tensor, archive))?;
            self.tensors[position] = tensor;
        }
        Ok(())
    }

    /// The tensor parameters that nothing gives.
    fn missing(&self) -> impl Iterator<Item = &Operand> {
        let absent = self.params().iter().zip(&self.tensors).filter(|(_, tensor)| tensor.is_none());
        absent.map(|(param, _)| param).filter(|param| param.is_tensor())
    }

    fn warn_of_near_misses(&self, is_chosen: impl Fn(&Operand) -> bool) {
        for (param, archive) in self.missing().filter(|param| is_chosen(param)).cartesian_product(&self.archives) {
            archive.warn_of_near_miss(param.name(), self.kernel.def().whole_signature());
        }
    }

    /// A call with the arguments and sizes that there are.
    pub fn call(&mut self) -> Outcome<Call<'_>> {
        let mut call = self.kernel.call();
        for (name, value) in self.sizes {
            call = call.size(name, *value)?;
        }
        for (param, tensor) in self.kernel.signature().params().iter().zip(&mut self.tensors) {
            if let Some(tensor) = tensor {
                call = call.arg(param.name(), tensor)?;
            }
        }
        Ok(call)
    }

    /// An argument for every parameter. With `random`, tensors that are not given are made up.
    pub fn complete(mut self, random: bool) -> Outcome<Arguments> {
        let signature = self.kernel.signature();
        if let Some(name) = self.missing().map(Operand::name).next().filter(|_| !random) {
            return Err(match self.archives.last() {
                Some(archive) => archive.lacks(name, name),
                None => Failure::data(format_args!("nothing gives `{name}`: add --in {name}=..., or --random")),
            });
        }
        let (sizes, shapes) = self.sizes_and_shapes()?;
        let least_extent = shapes.iter().flatten().copied().min().unwrap_or(1);
        // Seeds go by the def's own parameters, so that binding some changes no data.
        let whole = self.kernel.def().whole_signature();
        let argument = |(position, (param, tensor)): (usize, (&Operand, _))| match (tensor, param.role()) {
            (Some(tensor), _) => Ok(tensor),
            (None, Role::Size(number)) => values::scalar(param, sizes[number]),
            (None, _) => values::random(param, &shapes[position], least_extent, whole.position(param.name())? as u64),
        };
        signature.params().iter().zip(self.tensors).enumerate().map(argument).try_collect().map(Arguments)
    }

    /// The value of each size, and the shape of each parameter.
    fn sizes_and_shapes(&mut self) -> Outcome<(Vec<i64>, Vec<Vec<usize>>)> {
        let signature = self.kernel.signature();
        let call = self.call()?;
        let unknown = |name| Failure::data(format_args!("nothing gives the size `{name}`: add --size {name}=..."));
        let sizes =
            signature.sizes().iter().map(|name| call.size_of(name).ok_or_else(|| unknown(name))).try_collect()?;
        Ok((sizes, signature.params().iter().map(|param| call.shape(param.name())).try_collect()?))
    }
}

/// A tensor for each parameter.
pub struct Arguments(pub Vec<Tensor>);

impl Arguments {
    pub fn views(&mut self) -> Vec<View<'_>> {
        self.0.iter_mut().map(Tensor::view_mut).collect()
    }
}
