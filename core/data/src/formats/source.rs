//! One open file, which several readers can each read at a position of their own.

use std::io::{BufReader, Error, Read, Result, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use offbeat_policy::task::lock;
use zip::ZipArchive;

trait File: Read + Seek + Send {}

impl<T: Read + Seek + Send> File for T {}

struct Shared {
    file: Box<dyn File>,
    /// A pipe cannot seek, and never has to if it is read straight through.
    position: u64,
    taken: u64,
}

#[derive(Clone)]
pub struct Source {
    shared: Arc<Mutex<Shared>>,
    position: u64,
}

impl Source {
    pub fn new(file: impl Read + Seek + Send + 'static) -> Self {
        Self {
            shared: Arc::new(Mutex::new(Shared { file: Box::new(file), position: 0, taken: 0 })),
            position: 0,
        }
    }

    /// The bytes that all readers have taken.
    pub fn taken(&self) -> u64 {
        lock(&self.shared).taken
    }

    pub fn size(&self) -> Result<u64> {
        let mut shared = lock(&self.shared);
        shared.position = shared.file.seek(SeekFrom::End(0))?;
        Ok(shared.position)
    }

    pub fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    pub fn archive(&self) -> zip::result::ZipResult<ZipArchive<BufReader<Self>>> {
        ZipArchive::new(BufReader::with_capacity(1 << 16, self.at(0)))
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut shared = lock(&self.shared);
        if shared.position != self.position {
            shared.position = shared.file.seek(SeekFrom::Start(self.position))?;
        }
        let taken = shared.file.read(buffer)?;
        shared.position += taken as u64;
        shared.taken += taken as u64;
        drop(shared);
        self.position += taken as u64;
        Ok(taken)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size()?.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| Error::other("it points before its own start"))?;
        Ok(self.position)
    }
}

pub fn member_names(archive: &ZipArchive<BufReader<Source>>) -> zip::result::ZipResult<Vec<String>> {
    archive.file_names().map(|name| Ok(name?.into_owned())).collect()
}
