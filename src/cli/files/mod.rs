//! Reads and writes tensors as `.npy`, `.npz` and `.safetensors` files.

mod npy;
mod npz;
mod safetensors;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tcomp_runtime::{Order, element_count};

use super::failure::{Failure, Outcome};
use crate::api::Staged;
use crate::{ScalarType, Tensor};

/// A kind of tensor file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Npy,
    Npz,
    Safetensors,
}

/// The path of a tensor file, and the format that its extension names.
#[derive(Clone, Debug)]
pub struct TensorFile {
    pub path: PathBuf,
    pub format: Format,
}

impl FromStr for TensorFile {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let format = match text.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("npy") => Format::Npy,
            Some("npz") => Format::Npz,
            Some("safetensors") => Format::Safetensors,
            _ => return Err("the file's name must end in .npy, .npz or .safetensors"),
        };
        Ok(TensorFile { path: text.into(), format })
    }
}

impl TensorFile {
    /// Reads the tensors with these names, where the file has them. An `.npy` file holds the first.
    pub fn read(&self, names: &[&str]) -> Outcome<Vec<Option<Tensor>>> {
        self.open(|mut reader, length| match self.format {
            Format::Npy => Ok(vec![Some(npy::read(&mut reader, length)?)]),
            Format::Npz => npz::read(reader, length, names),
            Format::Safetensors => safetensors::read(reader, length, names),
        })
    }

    /// The names of an archive's tensors, in the order of the file.
    pub fn names(&self) -> Outcome<Vec<String>> {
        self.open(|mut reader, length| match self.format {
            Format::Npy => Ok(Vec::new()),
            Format::Npz => npz::names(reader),
            Format::Safetensors => Ok(safetensors::read_header(&mut reader, length)?.0.offset_keys()),
        })
    }

    /// Calls `read` with the file and its length.
    fn open<T>(&self, read: impl FnOnce(BufReader<File>, u64) -> io::Result<T>) -> Outcome<T> {
        let outcome = File::open(&self.path).and_then(|file| {
            let length = file.metadata()?.len();
            read(BufReader::new(file), length)
        });
        outcome.map_err(|cause| Failure::file("read", &self.path, cause))
    }

    /// Checks that the file can hold tensors of these names and types.
    pub fn check_fit(&self, tensors: &[(&str, ScalarType)]) -> Outcome<()> {
        let (path, count) = (self.path.display(), tensors.len());
        if self.format == Format::Npy && count != 1 {
            return Err(Failure::usage(format_args!("{path} can hold one tensor, but there are {count}: use .npz")));
        }
        if self.format == Format::Safetensors && tensors.iter().any(|(name, _)| *name == "__metadata__") {
            return Err(Failure::data(format_args!("{path} keeps the name `__metadata__` for itself: use .npz")));
        }
        let (lacking, other) = if self.format == Format::Safetensors {
            (ScalarType::C128, "npz")
        } else {
            (ScalarType::Bf16, "safetensors")
        };
        match tensors.iter().find(|(_, element)| *element == lacking) {
            Some((name, _)) => {
                Err(Failure::data(format_args!("`{name}` is {lacking}, which {path} cannot hold: use .{other}")))
            }
            None => Ok(()),
        }
    }

    /// Writes tensors that fit.
    pub fn write(&self, tensors: &[(&str, &Tensor)]) -> Outcome<()> {
        replace(&self.path, |writer| match self.format {
            Format::Npy => tensors.iter().try_for_each(|(_, tensor)| npy::write(writer, tensor)),
            Format::Npz => npz::write(writer, tensors),
            Format::Safetensors => safetensors::write(writer, tensors),
        })
    }
}

/// Writes a file whole or not at all: a failure leaves any earlier one as it was.
fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Outcome<()> {
    Staged::new(path, write).and_then(Staged::commit).map_err(|cause| Failure::file("write", path, cause))
}

fn invalid(message: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.to_string())
}

/// Says which tensor of an archive an error is about.
fn within(name: &str, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("`{name}`: {cause}"))
}

/// How a file holds one tensor.
struct Stored {
    element: ScalarType,
    shape: Vec<usize>,
    order: Order,
    big_endian: bool,
}

impl Stored {
    /// Reads the elements. Nothing is allocated unless they fit in the `available` bytes.
    fn read(&self, reader: &mut dyn Read, available: u64) -> io::Result<Tensor> {
        let Stored { element, ref shape, order, big_endian } = *self;
        let too_large = |cause| invalid(format_args!("{element} of shape {shape:?} is too large: {cause}"));
        let bytes = element_count(shape, element.bytes()).map_err(too_large)? * element.bytes();
        if bytes as u64 > available {
            return Err(invalid(format_args!(
                "it is cut short: {element} of shape {shape:?} takes {bytes} bytes, but there are {available}"
            )));
        }
        Tensor::zeros_in_order(element, shape, order).map_err(too_large)?.read_from(reader, big_endian)
    }
}
