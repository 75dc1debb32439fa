//! Links the kernels that the tests call.

use tcomp::build::Build;

fn main() -> tcomp::Result<()> {
    tcomp::build::link("src/kernels.tc")?;
    Build::new().entry("matmul").symbol("narrow_matmul").size("K", 2).link("src/kernels.tc")
}
