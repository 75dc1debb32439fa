//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The new contents of a file, written beside it. Dropping this leaves any earlier file as it was.
pub struct Staged {
    fresh: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> io::Result<Staged> {
        // A symbolic link stays, and its target changes.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let earlier = fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let folder = target.parent().unwrap_or(&target);
        let fresh = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        if let Some(earlier) = earlier {
            fresh.as_file().set_permissions(earlier.permissions())?;
        }
        let mut writer = BufWriter::new(fresh.as_file());
        write(&mut writer)?;
        writer.into_inner()?;
        Ok(Staged { fresh, target })
    }

    /// Puts the new contents in place.
    pub fn commit(self) -> io::Result<()> {
        self.fresh.persist(self.target)?;
        Ok(())
    }
}
