//! The `tcomp` command.

fn main() -> std::process::ExitCode {
    tcomp::cli::main()
}
