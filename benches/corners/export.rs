//! Saves corners with their inputs and results, for `interfaces/run` to repeat in other processes.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use tcomp::Tensor;

use crate::Corner;
use crate::measure::Call;

/// A folder with the bytes of tensors, and a line of JSON for each corner.
pub struct Export {
    folder: PathBuf,
    index: File,
}

impl Export {
    pub fn create(folder: PathBuf) -> Export {
        fs::create_dir_all(&folder).unwrap();
        Export { index: File::create(folder.join("corners.jsonl")).unwrap(), folder }
    }

    pub fn add(&mut self, corner: &Corner, calls: &[Call; 2]) {
        let [tiny, large] = calls.each_ref().map(|call| {
            let tensors = [&call.inputs[0], &call.inputs[1], &call.result].map(|tensor| self.save(tensor));
            json!({ "tensors": tensors, "us": call.rust })
        });
        let line = json!({ "name": corner.name, "source": corner.source, "tiny": tiny, "large": large });
        writeln!(self.index, "{line}").unwrap();
    }

    /// A file is named by its contents, since many corners have the same inputs.
    fn save(&self, tensor: &Tensor) -> Value {
        let file = format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(tensor.bytes()));
        fs::write(self.folder.join(&file), tensor.bytes()).unwrap();
        json!({ "file": file, "type": tensor.element().sized_name(), "shape": tensor.shape() })
    }
}
