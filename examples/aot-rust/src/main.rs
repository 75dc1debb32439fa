//! Calls kernels that the build script compiled. The program holds no compiler.

use tcomp_runtime::ndarray::array;
use tcomp_runtime::object::Error;

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

fn main() -> Result<(), Error> {
    let table = array![[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]];
    let rows = lookup::run(&table, &array![2, 0])?;
    let chances = classify::run(&rows, &table.t(), 0.5)?;
    println!("{chances:.3}");

    let error = lookup::run(&table, &array![3]).expect_err("the table has three rows");
    println!("{error}");
    Ok(())
}
