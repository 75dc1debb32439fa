//! The command line and its files.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const MATRIX: &[u8] = include_bytes!("../data/matrix.npy");
const COPY: &str = "def copy(float(M, N) X) -> (Y) { Y(i, j) = X(i, j) }";
const PRINTED: &str = "float(2, 3) Y =\n[[0, 1, 2],\n [3, 4, 5]]\n";

/// A folder that holds `f.tc`, and the arrays that NumPy saved.
pub struct Folder(TempDir);

impl Folder {
    pub fn new(source: &str) -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("f.tc", source);
        folder.write("matrix.npy", MATRIX);
        folder.write("forms.npz", include_bytes!("../data/forms.npz"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tcomp"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// The stdout of a command that must succeed.
    pub fn gives(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The stderr of a command that must fail with a status, and with an error that has some words.
    fn fails(&self, arguments: &str, status: i32, words: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {stderr}");
        assert!(stderr.starts_with(['e', 'w']) && stderr.contains(words), "{arguments}: {stderr}");
        stderr
    }
}

/// The matrix's file with a part of its header replaced by text of the same length.
fn with_header(old: &str, new: &str) -> Vec<u8> {
    let (start, mut bytes) =
        (MATRIX.windows(old.len()).position(|part| part == old.as_bytes()).unwrap(), MATRIX.to_vec());
    bytes[start..start + new.len()].copy_from_slice(new.as_bytes());
    bytes
}

#[test]
fn check_prints_inferred_signatures() {
    let folder = Folder::new("def f(float(N) A, size K) -> (s, Y) { s +=! A(i)  Y(i, k) = A(i) > 0 where k in 0:K }");
    assert_eq!(folder.gives("check f.tc"), "def f(float(N) A, size K) -> (float s, bool(N, K) Y)\n");
}

#[test]
fn reads_arrays_as_numpy_saves_them() {
    let folder = Folder::new(
        "def f(inout float(M, N) Fortran, int32(M, N) Big, float16(H) Half, bool(F) Flags, double(E, N) Empty,
               float scale, size R) -> (Sum, Wide, count, none) {
            Sum(i, j) = scale * Fortran(i, j) + Big(i, j) + R
            Wide(h) = Half(h)
            count +=! Flags(f)
            none +=! Empty(e, j)
        }",
    );
    insta::assert_snapshot!(folder.gives("run f.tc --in forms.npz"), @r"
    float(2, 3) Fortran =
    [[0, 1, 2],
     [3, 4, 5]]
    float(2, 3) Sum =
    [[2, 5, 8],
     [11, 14, 17]]
    float(2) Wide =
    [0.5, -2]
    int32 count = 3
    double none = 0
    ");
    assert!(folder.gives("run f.tc --in scale=-1 --in forms.npz --in R=7").contains("[[7, 7, 7],"));
    for file in ["out.npz", "out.safetensors"] {
        folder.gives(&format!("run f.tc --in forms.npz --out {file}"));
        folder.write("copy.tc", COPY.replace('X', "Fortran"));
        assert_eq!(folder.gives(&format!("run copy.tc --in {file}")), PRINTED);
    }
}

#[test]
fn one_result_goes_to_npy() {
    let folder = Folder::new(COPY);
    folder.gives("run f.tc --in X=matrix.npy --out y.npy");
    assert_eq!(folder.gives("run f.tc --in X=y.npy"), PRINTED);
}

#[test]
fn bfloat16_travels_only_in_safetensors() {
    let folder = Folder::new("def f(inout bfloat16(N) X) -> () { X(i) = bfloat16(i) where i in 0:N }");
    folder.fails("run f.tc --size N=3 --random --out x.npz", 1, "`X` is bfloat16");
    folder.gives("run f.tc --size N=3 --random --out x.safetensors");
    folder.write("sum.tc", "def sum(bfloat16(N) X) -> (s) { s +=! X(i) }");
    assert_eq!(folder.gives("run sum.tc --in x.safetensors"), "float s = 3\n");
}

#[test]
fn broken_files_are_refused() {
    let folder = Folder::new(COPY);
    let files = [
        (MATRIX[..MATRIX.len() - 1].to_vec(), "cut short"),
        (MATRIX[..20].to_vec(), "cut short"),
        (b"0,1,2\n3,4,5\n".to_vec(), "not in NumPy's"),
        (with_header("(2, 3), }", "(2000000000, 2000), }"), "cut short"),
        (with_header("(2, 3), }", "(4000000000000, 4000000000000), }"), "too large"),
        (with_header("(2, 3), }", "((((((((((((((((((((((((((((((((("), "plain numbers"),
        (with_header("<f4", "<U1"), "no element type"),
        (with_header("<f4", "<i4"), "`X` must hold float32, but in x.npy it holds int32: convert the array"),
    ];
    for (bytes, words) in files {
        folder.write("x.npy", bytes);
        folder.fails("run f.tc --in X=x.npy", 1, words);
    }
    folder.fails("run f.tc --in X=absent.npy", 1, "cannot read absent.npy");
    folder.fails("run f.tc --in X=forms.npz", 1, "no array `X`");

    folder.write("y.tc", "def f(float(M, N) Y) -> (s) { s +=! Y(i, j) }");
    for file in ["y.npz", "y.safetensors"] {
        folder.gives(&format!("run f.tc --in X=matrix.npy --out {file}"));
        let whole = folder.read(file);
        for length in [0, 7, 30, whole.len() - 30, whole.len() - 1] {
            folder.write(file, &whole[..length]);
            folder.fails(&format!("run y.tc --in {file}"), 1, &format!("cannot read {file}"));
        }
    }
    folder.gives("run f.tc --in X=matrix.npy --out y.npz");
    let mut corrupt = folder.read("y.npz");
    let five = corrupt.windows(4).position(|bytes| bytes == 5f32.to_le_bytes()).unwrap();
    corrupt[five] = 1;
    folder.write("y.npz", corrupt);
    folder.fails("run y.tc --in y.npz", 1, "checksum");
}

#[test]
fn a_failed_run_leaves_the_output_alone() {
    let folder = Folder::new("def f(int32 n) -> (q) { q += 1 / n }");
    folder.write("out.npz", "earlier");
    let stderr = folder.fails("run f.tc --in n=0 --out out.npz", 1, "\nerror");
    assert!(stderr.starts_with("warning") && stderr.contains("f.tc:1:"), "{stderr}");
    assert_eq!((folder.read("out.npz"), fs::read_dir(folder.0.path()).unwrap().count()), (b"earlier".to_vec(), 4));
    folder.fails("run f.tc --in n=1 --out absent/out.npz", 1, "cannot write absent/out.npz");
}

/// A limit on the size of files stands in for the disk.
#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_output_alone() {
    let folder = Folder::new(COPY);
    for name in ["out.npy", "out.npz", "out.safetensors"] {
        folder.write(name, "earlier");
        let files = fs::read_dir(folder.0.path()).unwrap().count();
        let script = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" run f.tc --size M=99,N=99 --random --out {name}");
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &script, env!("CARGO_BIN_EXE_tcomp")]).current_dir(&folder.0).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && said.starts_with(&format!("error: cannot write {name}")), "{said}");
        assert_eq!((folder.read(name), fs::read_dir(folder.0.path()).unwrap().count()), (b"earlier".to_vec(), files));
    }
}

#[test]
fn the_status_tells_a_wrong_command_from_wrong_data() {
    let folder = Folder::new(&format!("{COPY} def two(int8 a) -> (b, c) {{ b = a  c = a }}"));
    folder.fails("run f.tc", 2, "--entry");
    folder.fails("run f.tc --entry copy --in matrix.npy", 2, "NAME=FILE.npy");
    folder.fails("run f.tc --entry copy --threads 0", 2, "--threads");
    folder.fails("run f.tc --entry copy --out y.txt", 2, ".npz");
    folder.fails("run f.tc --entry two --in a=1 --out y.npy", 2, "one tensor");
    folder.fails("run f.tc --entry two --in a=1 --in a=2", 2, "twice");
    folder.fails("bench f.tc --seconds=-1", 2, "--seconds");
    folder.fails("run absent.tc", 1, "absent.tc");
    folder.fails("run f.tc --entry three", 1, "`copy`, `two`");
    folder.fails("run f.tc --entry two --in a=300", 1, "`a`");
    folder.fails("run f.tc --entry copy", 1, "nothing gives `X`");
    folder.fails("run f.tc --entry copy --random --size M=2", 1, "--size N=");
    folder.fails("run f.tc --entry copy --in X=matrix.npy --size M=5", 1, "`M` is 5");
    folder.fails("run f.tc --entry copy --in X=matrix.npy --dynamic Q", 1, "no size `Q`");
}

#[test]
fn random_inputs_are_seeded_and_serve_as_subscripts() {
    let folder = Folder::new("def f(float(N) X, int32(M) At) -> (Y) { Y(i) = X(At(i)) }");
    let run = || folder.gives("run f.tc --random --size N=5,M=40");
    assert_eq!(run(), run());
}

#[test]
fn bench_prints_one_json_object() {
    let printed = Folder::new(COPY).gives("bench f.tc --size M=4 --size N=4 --seconds 0.01 --threads 2 --json");
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    for key in ["compile_ms", "median_us", "min_us", "runs"] {
        assert!(report[key].as_f64().unwrap() > 0.0, "{printed}");
    }
    assert!(report["threads"] == 2 && report["isa"].is_string() && report["workspace_bytes"].is_u64(), "{printed}");
}

#[test]
fn every_stage_prints_with_or_without_sizes() {
    let folder = Folder::new(COPY);
    for (command, word) in [
        ("emit ast", "copy"),
        ("emit ir", "tc.comprehension"),
        ("emit fused --generic", "\"tc.comprehension\""),
        ("emit loops", "store"),
        ("emit clif", "function"),
        ("emit asm", "ret"),
        ("explain", "workspace"),
    ] {
        for sizes in ["", " --in X=matrix.npy"] {
            let printed = folder.gives(&format!("{command} f.tc{sizes}"));
            assert!(printed.contains(word), "{command}: {printed}");
        }
    }
    assert!(folder.gives("completions bash").contains("--no-fuse"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new(COPY).command("check f.tc").stdout(Stdio::from(writer)).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn opt_rewrites_runs_passes_and_shows_matchers() {
    let folder = Folder::new(include_str!("../../examples/kernel_matrix.tc"));
    folder.write("p.mlir", include_str!("../../examples/merge_exp.mlir"));
    let ir = folder.gives("emit ir f.tc");
    folder.write("f.mlir", &ir);
    assert_eq!(folder.gives("opt f.mlir"), ir);
    assert_eq!(folder.gives("opt f.mlir --patterns p.mlir --pass fuse --generic").matches("\"math.exp\"").count(), 1);
    assert!(folder.gives("opt f.mlir --patterns p.mlir --print-matcher").contains("Success @merge_exp"));
    assert!(folder.gives("opt --pass inline --print-matcher=graphviz").starts_with("// inline\ndigraph"));
    folder.fails("opt f.mlir --pass none", 2, "inline");

    folder.write("bad.mlir", ir.replace("%X[i]", "%X[i, i]"));
    folder.fails("opt bad.mlir", 1, "bad.mlir:");
    folder.write("p.mlir", include_str!("../../examples/merge_exp.mlir").replace("arith.addf", "x.unknown"));
    folder.fails("opt f.mlir --patterns p.mlir", 1, "`merge_exp`");
}

#[test]
fn bound_inputs_are_constants() {
    let folder = Folder::new("def f(float(M, N) W, float a) -> (y) { Sum +=! W(i, j)  y = a * Sum }");
    for bind in ["--bind W", "--bind-except a"] {
        let arguments = format!("f.tc --in W=matrix.npy --in a=2 {bind}");
        assert_eq!(folder.gives(&format!("run {arguments}")), "float y = 30\n");
        assert!(!folder.gives(&format!("explain {arguments}")).contains("reduc"));
    }
    folder.fails("run f.tc --size M=1,N=1 --random --bind-except V", 1, "`V`");
}

#[test]
fn binding_changes_no_random_data() {
    let folder = Folder::new("def f(float(N) A, float(N) B) -> (C) { C(i) = A(i) - B(i) }");
    assert_eq!(folder.gives("run f.tc --size N=3 --random --bind A"), folder.gives("run f.tc --size N=3 --random"));
    folder.fails("run f.tc --size N=3,N=4 --random", 1, "given as both 3 and 4");
}

#[test]
fn safetensors_keeps_a_name_for_itself() {
    let folder = Folder::new("def f(float a) -> (__metadata__) { __metadata__ = a }");
    folder.fails("run f.tc --in a=1 --out o.safetensors", 1, "use .npz");
}

#[test]
fn a_tuned_schedule_is_loaded_when_told_to() {
    let folder = Folder::new(COPY);
    let run = |arguments: &str| {
        let output = folder.command(arguments).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    assert!(folder.gives("tune f.tc --in X=matrix.npy --seconds 0.1").ends_with("saved copy.schedule\n"));
    assert_eq!(folder.gives("run f.tc --in X=matrix.npy --schedule copy.schedule"), PRINTED);
    for command in ["bench --seconds 0", "explain", "emit loops", "build"] {
        assert_eq!(run(&format!("{command} f.tc --size M=2,N=3 --schedule copy.schedule")), (Some(0), String::new()));
    }
    let warning = "warning: the schedule is not used: it was tuned with `M=2 N=3`, but this is with `M=2 N=dynamic`\n";
    assert_eq!(run("explain f.tc --size M=2 --schedule copy.schedule"), (Some(0), warning.into()));
    let (status, error) = run("explain f.tc --schedule f.tc");
    assert!(status == Some(1) && error.starts_with("error: f.tc:1: this is not a schedule"), "{error}");
    assert_eq!(run("tune f.tc --size M=2,N=3 --out absent/f").0, Some(1));
}

#[test]
fn source_may_have_any_line_ends_and_a_name_in_capitals() {
    for end in ["\r\n", "\r"] {
        let folder = Folder::new(&format!("\u{feff}# A copy.{end}{COPY}{end}"));
        assert_eq!(folder.gives("run f.tc --in X=matrix.npy"), PRINTED);
        folder.write("F.MLIR", folder.gives("emit ir f.tc"));
        assert_eq!(folder.gives("run F.MLIR --in X=matrix.npy"), PRINTED);
    }
}

#[test]
fn an_archive_whose_names_do_not_match_is_not_ignored() {
    let folder = Folder::new(COPY);
    folder.write("save.tc", "def save(float(M, N) X) -> (x, Other) { x(i, j) = X(i, j)  Other(i, j) = 2 * X(i, j) }");
    folder.write("two.tc", "def two(float(M, N) X, float(M, N) Other) -> (s) { s +=! X(i, j) * Other(i, j) }");
    for file in ["a.npz", "a.safetensors"] {
        folder.gives(&format!("run save.tc --in X=matrix.npy --out {file}"));
        let words = format!("{file} has no array `X`; it has `x`, `Other`. Pick one with --in X={file}:x");
        for command in ["run f.tc", "run f.tc --random", "bench f.tc", "tune f.tc", "run two.tc"] {
            folder.fails(&format!("{command} --size M=2,N=3 --in {file}"), 1, &words);
        }
        assert_eq!(folder.gives(&format!("run f.tc --in X={file}:x")), PRINTED);
        folder.fails(&format!("run f.tc --in X={file}:0.weight"), 1, "no array `0.weight`; it has `x`, `Other`");
        let partly = folder.command(&format!("run two.tc --random --in {file}")).output().unwrap();
        assert!(partly.status.success() && partly.stderr.starts_with(b"warning: `x` in"));
    }
}

#[test]
fn an_inout_kernel_is_timed_on_its_input() {
    // On its own output it would read out of bounds.
    let folder = Folder::new("def f(inout int32(N) I, float(N) T) -> (Y) { Y(i) = T(I(i))  I(i) = I(i) + N }");
    folder.gives("bench f.tc --size N=8 --seconds 0.01");
    folder.gives("tune f.tc --size N=8 --seconds 0.05");
}

#[test]
fn huge_and_tiny_floats_print_with_an_exponent() {
    let folder = Folder::new("def f(double a, float b) -> (c, d, e) { c = a  d = b  e = a / a }");
    assert_eq!(
        folder.gives("run f.tc --in a=1e200 --in b=-2.5e-30"),
        "double c = 1e200\nfloat d = -2.5e-30\ndouble e = 1\n"
    );
}
