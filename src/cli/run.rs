//! `tcomp run`

use clap::Args;
use itertools::Itertools;

use super::failure::Outcome;
use super::files::TensorFile;
use super::{DefArgs, console};
use crate::Tensor;

/// Run a def, and print its results or write them to a file
#[derive(Args)]
#[command(after_help = "\
Examples:
  tcomp run examples/matmul.tc --size M=2,K=3,N=4 --random
  tcomp run examples/matmul.tc --in A=a.npy --in B=b.npy --out c.npy
  tcomp run model.tc --entry forward --in weights.safetensors --in batch.npz --out results.npz")]
pub struct Run {
    /// Write every result and inout tensor to an .npz or .safetensors file, or a single one to an .npy file
    #[arg(long, value_name = "FILE")]
    out: Option<TensorFile>,

    #[command(flatten)]
    def: DefArgs,
}

impl Run {
    pub fn execute(self) -> Outcome {
        self.def.compile.start_threads()?;
        let kernel = self.def.kernel()?;
        let operands = || kernel.signature().params().iter().chain(kernel.signature().results());
        if let Some(file) = &self.out {
            let written = operands().filter(|operand| operand.is_written());
            file.check_fit(&written.map(|operand| (operand.name(), operand.element())).collect_vec())?;
        }
        let mut arguments = self.def.inputs.load(&kernel)?.complete(self.def.inputs.random)?;
        let results: Vec<Tensor> = kernel.run(arguments.views())?;

        let written = operands().zip(arguments.0.iter().chain(&results)).filter(|(operand, _)| operand.is_written());
        let written = written.map(|(operand, tensor)| (operand.name(), tensor)).collect_vec();
        match &self.out {
            Some(file) => file.write(&written),
            None => written.iter().try_for_each(|(name, tensor)| print(name, tensor)),
        }
    }
}

fn print(name: &str, tensor: &Tensor) -> Outcome {
    match (tensor.element(), tensor.shape()) {
        (element, []) => console::print(format_args!("{element} {name} = {tensor}")),
        (element, shape) => console::print(format_args!("{element}({}) {name} =\n{tensor}", shape.iter().join(", "))),
    }
}
