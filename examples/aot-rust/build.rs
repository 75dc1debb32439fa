//! Compiles the kernels, and links them into the program.

fn main() -> tcomp::Result<()> {
    tcomp::build::link("src/kernels.tc")
}
