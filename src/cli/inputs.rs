//! The options that give a def its arguments.

use std::str::FromStr;

use clap::Args;
use itertools::Itertools;

use super::failure::{Failure, Outcome};
use super::files::{Format, TensorFile};
use super::values;
use crate::{Call, Kernel, Operand, Role, Tensor, View};

/// One `--in`.
#[derive(Clone)]
enum Input {
    Archive(TensorFile),
    File(String, TensorFile),
    Scalar(String, String),
}

impl FromStr for Input {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Input, Self::Err> {
        let is_name = |name: &str| !name.is_empty() && !name.contains(['/', '\\', '.']);
        match text.split_once('=').filter(|(name, _)| is_name(name)) {
            Some((name, value)) => Ok(match value.parse() {
                Ok(file) => Input::File(name.into(), file),
                Err(_) => Input::Scalar(name.into(), value.into()),
            }),
            None => match text.parse() {
                Ok(TensorFile { format: Format::Npy, .. }) => Err("an .npy file needs a name: write NAME=FILE.npy"),
                Ok(file) => Ok(Input::Archive(file)),
                Err(_) => Err("write NAME=FILE.npy, NAME=2.5, FILE.npz or FILE.safetensors"),
            },
        }
    }
}

pub fn parse_size(text: &str) -> Result<(String, i64), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=NUMBER")?;
    Ok((name.trim().into(), value.trim().parse().map_err(|cause| format!("`{value}` is not a size: {cause}"))?))
}

#[derive(Args)]
#[command(next_help_heading = "Inputs")]
pub struct InputArgs {
    /// One array (A=a.npy), one scalar or size (alpha=2.5), or every array of an .npz or .safetensors file
    ///
    /// An input with a name wins over an archive, and a later archive over an earlier one.
    #[arg(long = "in", value_name = "NAME=FILE|NAME=VALUE|FILE")]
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
}

impl InputArgs {
    /// Fixes the inputs that are to be constants. With `random`, those that are not given are made up.
    pub fn bind(&self, kernel: Kernel, random: bool) -> Outcome<Kernel> {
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
        let arguments = signature.params().iter().zip(self.read(&kernel)?.complete(random)?.0);
        let constants = arguments.filter(|(param, _)| is_constant(param));
        Ok(kernel.bind(constants.map(|(param, tensor)| (param.name(), tensor)))?)
    }

    /// Reads what the command line gives, and warns of a schedule that is not for it.
    pub fn load<'a>(&'a self, kernel: &'a Kernel) -> Outcome<Inputs<'a>> {
        let mut inputs = self.read(kernel)?;
        if kernel.def().options.tuning.is_some() {
            super::program::warn_of_unused_schedule(&inputs.call()?)?;
        }
        Ok(inputs)
    }

    fn read<'a>(&'a self, kernel: &'a Kernel) -> Outcome<Inputs<'a>> {
        let tensors = kernel.signature().params().iter().map(|_| None).collect();
        let mut inputs = Inputs { kernel, sizes: &self.sizes, tensors };
        let is_bound = |name| kernel.signature().bound.iter().any(|(operand, _)| operand.name() == name);
        for input in &self.inputs {
            match input {
                Input::Archive(_) => {}
                Input::Scalar(name, _) | Input::File(name, _) if is_bound(name) => {}
                Input::Scalar(name, text) => inputs.set(name, |param| values::parse(param, text))?,
                Input::File(name, file) => inputs.set(name, |_| {
                    let absent = || Failure::data(format_args!("{} has no array `{name}`", file.path.display()));
                    file.read(&[name])?.pop().flatten().ok_or_else(absent)
                })?,
            }
        }
        for input in self.inputs.iter().rev() {
            if let Input::Archive(file) = input {
                inputs.fill_from(file)?;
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
        missing.into_iter().zip(read).for_each(|(position, tensor)| self.tensors[position] = tensor);
        Ok(())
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
        let absent = signature.params().iter().zip(&self.tensors).filter(|(_, tensor)| tensor.is_none());
        if let Some(name) = absent.filter(|(param, _)| param.is_tensor() && !random).map(|(p, _)| p.name()).next() {
            return Err(Failure::data(format_args!("nothing gives `{name}`: add --in {name}=..., or --random")));
        }
        let (sizes, shapes) = self.sizes_and_shapes()?;
        let least_extent = shapes.iter().flatten().copied().min().unwrap_or(1);
        let argument = |(position, (param, tensor)): (usize, (&Operand, _))| match (tensor, param.role()) {
            (Some(tensor), _) => Ok(tensor),
            (None, Role::Size(number)) => values::scalar(param, sizes[number]),
            (None, _) => values::random(param, &shapes[position], least_extent, position as u64),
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
