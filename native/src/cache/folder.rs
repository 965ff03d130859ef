//! A folder of columns: written once, sealed by its manifest, and from then on only mapped.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use filebuffer::FileBuffer;
use offbeat_core::{Error, Result};
use offbeat_data::{Bytes, Column, Sink};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

const MANIFEST: &str = "manifest.json";
/// A file is checked by this many blocks of this size, so a small one is checked whole.
const CHECKED: (u64, u64) = (256, 1 << 15);

/// Any write changes the time, and the hash finds damage that does not.
#[derive(PartialEq, Serialize, Deserialize)]
struct Checksum {
    size: u64,
    modified: SystemTime,
    hash: u64,
}

impl Checksum {
    fn of(path: &Path) -> io::Result<Self> {
        let (mut file, mut hasher, mut block) = (File::open(path)?, Xxh3::new(), Vec::new());
        let (metadata, (blocks, len)) = (file.metadata()?, CHECKED);
        let stride = metadata.len().saturating_sub(len).div_ceil(blocks - 1).max(len);
        for start in (0..metadata.len()).step_by(stride as usize).chain([metadata.len().saturating_sub(len)])
        {
            block.clear();
            file.seek(SeekFrom::Start(start))?;
            (&mut file).take(len).read_to_end(&mut block)?;
            hasher.update(&block);
        }
        Ok(Self { size: metadata.len(), modified: metadata.modified()?, hash: hasher.digest() })
    }
}

pub struct Folder {
    path: PathBuf,
    writers: BTreeMap<String, BufWriter<File>>,
}

fn name(column: Column) -> String {
    format!("{column:?}.bin").to_lowercase()
}

fn checksums(folder: &Path) -> io::Result<BTreeMap<String, Checksum>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let names = names.collect::<io::Result<Vec<_>>>()?.into_iter().filter(|name| name.ends_with(".bin"));
    names.map(|name| Ok((name.clone(), Checksum::of(&folder.join(name))?))).collect()
}

impl Folder {
    /// For a folder that is there already.
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), writers: BTreeMap::new() }
    }

    /// Whatever was at `path` is removed.
    pub fn create(path: &Path) -> Result<Self> {
        let (folder, _) = (Self::at(path), fs::remove_dir_all(path));
        fs::create_dir(path).map_err(|cause| folder.failed(&cause))?;
        Ok(folder)
    }

    /// `None` unless the folder was finished and is unchanged.
    pub fn open(path: &Path) -> Option<Self> {
        let stored: BTreeMap<_, _> = serde_json::from_slice(&fs::read(path.join(MANIFEST)).ok()?).ok()?;
        (checksums(path).ok()? == stored).then(|| Self::at(path))
    }

    pub fn is_finished(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    /// A table's cells have served their purpose by now.
    pub fn finish(self) -> Result<()> {
        let _ = fs::remove_file(self.path.join(name(Column::Cells)));
        let written = checksums(&self.path)
            .and_then(|checksums| fs::write(self.path.join(MANIFEST), serde_json::to_vec(&checksums)?));
        written.map_err(|cause| self.failed(&cause))
    }

    fn failed(&self, cause: &io::Error) -> Error {
        Error::Failed(format!(
            "the cache in {} cannot be used ({cause}). Free some space with `offbeat cache --clear`, or set OFFBEAT_CACHE to another folder or to `off`.",
            self.path.display()
        ))
    }
}

impl Sink for Folder {
    fn append(&mut self, column: Column, bytes: &[u8]) -> Result<()> {
        let mut write = || {
            let name = name(column);
            if !self.writers.contains_key(&name) {
                // A column that is written again must not change under those who have mapped it.
                let _ = fs::remove_file(self.path.join(&name));
                self.writers.insert(
                    name.clone(),
                    BufWriter::with_capacity(1 << 18, File::create_new(self.path.join(&name))?),
                );
            }
            self.writers.get_mut(&name).map_or(Ok(()), |writer| writer.write_all(bytes))
        };
        if bytes.is_empty() { Ok(()) } else { write().map_err(|cause| self.failed(&cause)) }
    }

    fn seal(&mut self, column: Column) -> Result<Bytes> {
        let mut map = || -> io::Result<Bytes> {
            if let Some(writer) = self.writers.remove(&name(column)) {
                let file = writer.into_inner()?;
                if column != Column::Cells {
                    file.sync_all()?;
                }
            }
            match FileBuffer::open(self.path.join(name(column))) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && self.path.exists() => {
                    Ok(Arc::new([]))
                }
                mapped => Ok(Arc::new(mapped?)),
            }
        };
        map().map_err(|cause| self.failed(&cause))
    }
}
