//! Tensor files that are cut short, or whose headers lie.

use crate::cli::Folder;
use crate::seeds::for_each_seed;

#[test]
fn tensor_files_are_refused_or_read() {
    let folder = Folder::new("def f(float(M, N) Y) -> (Z) { Z(i, j) = Y(i, j) }");
    folder.write("y.tc", "def f(float(M, N) X) -> (Y) { Y(i, j) = X(i, j) }");
    let names = ["y.npy", "y.npz", "y.safetensors"];
    let files = names.map(|name| {
        folder.gives(&format!("run y.tc --in X=matrix.npy --out {name}"));
        (name, folder.read(name))
    });
    for_each_seed(90, 0.05, |rng| {
        let (name, mut bytes) = rng.choice(&files).unwrap().clone();
        for _ in 0..rng.usize(1..3) {
            let Some(at) = rng.choice(0..bytes.len()) else { break };
            match rng.u8(..5) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => bytes[at..].iter_mut().take(rng.usize(1..9)).for_each(|byte| *byte = 0xff),
                3 => drop(bytes.splice(at..at, *b"99999999999")),
                _ => bytes[at..]
                    .iter_mut()
                    .filter(|byte| byte.is_ascii_digit())
                    .take(1)
                    .for_each(|digit| *digit = rng.u8(b'0'..=b'9')),
            }
        }
        folder.write(name, &bytes);
        let output = folder.command(&format!("run f.tc --interpret --in Y={name}")).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let is_refused = output.status.code() == Some(1) && said.starts_with("error") && !said.contains("a bug");
        assert!(output.status.success() || is_refused, "{name} {bytes:?}: {}\n{said}", output.status);
        output.status.success()
    });
}
