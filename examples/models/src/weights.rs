//! Reads weights from a `.safetensors` file.

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};
use tcomp::{ScalarType, Tensor};

/// The file in which a model keeps its weights.
pub const FILE: &str = "model.safetensors";

/// The values of a def's constant parameters, by name.
pub type Constants = Vec<(String, Tensor)>;

/// The tensors of a file.
pub struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    /// Reads the header of a file.
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        SafeTensors::deserialize(file).map(Weights).with_context(|| format!("{FILE} is damaged"))
    }

    /// One tensor.
    pub fn get(&self, name: &str) -> Result<Tensor> {
        let (shape, bytes) = self.find(name)?;
        floats(&shape, bytes)
    }

    /// Tensors of one shape, joined along a new first axis.
    pub fn stack(&self, names: &[String]) -> Result<Tensor> {
        let (shape, _) = self.find(&names[0])?;
        let mut all = Vec::new();
        for name in names {
            let (other, bytes) = self.find(name)?;
            ensure!(other == shape, "`{name}` has the shape {other:?}, but `{}` has {shape:?}", names[0]);
            all.extend_from_slice(bytes);
        }
        floats(&[&[names.len()], &shape[..]].concat(), &all)
    }

    fn find(&self, name: &str) -> Result<(Vec<usize>, &'a [u8])> {
        let view = self.0.tensor(name).ok().with_context(|| format!("{FILE} has no `{name}`: is it another model?"))?;
        ensure!(view.dtype() == Dtype::F32, "`{name}` in {FILE} is {}, and not F32", view.dtype());
        Ok((view.shape().to_vec(), view.data()))
    }
}

fn floats(shape: &[usize], mut little_endian: &[u8]) -> Result<Tensor> {
    Ok(Tensor::zeros(ScalarType::F32, shape)?.read_from(&mut little_endian, false)?)
}
