//! Reads a browser's file a piece at a time, so that it is never in memory as a whole.

use std::io::{Error, Read, Result, Seek, SeekFrom};

use js_sys::Uint8Array;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, DomException, FileReaderSync};

/// Each request to the browser has a fixed cost, so they are large.
const PIECE_BYTES: u64 = 4 << 20;

pub struct BlobReader {
    blob: Blob,
    size: u64,
    position: u64,
    /// The piece that was fetched last, and where it starts.
    piece: (Uint8Array, u64),
}

impl BlobReader {
    pub fn new(blob: &Blob) -> Self {
        Self {
            blob: blob.clone(),
            size: blob.size() as u64,
            position: 0,
            piece: (Uint8Array::new_with_length(0), 0),
        }
    }

    fn fetch(&self) -> std::result::Result<Uint8Array, JsValue> {
        let slice =
            self.blob.slice_with_f64_and_f64(self.position as f64, (self.position + PIECE_BYTES) as f64)?;
        Ok(Uint8Array::new(&FileReaderSync::new()?.read_as_array_buffer(&slice)?.into()))
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let (piece, start) = &self.piece;
        if !(*start..start + u64::from(piece.length())).contains(&self.position) {
            let piece = self.fetch().map_err(|cause| {
                let name = cause.dyn_ref::<DomException>().map(DomException::name).unwrap_or_default();
                Error::other(format!(
                    "{name}: if the file was changed or moved after you chose it, choose it again"
                ))
            })?;
            self.piece = (piece, self.position);
        }
        let from = (self.position - self.piece.1) as u32;
        let part = self.piece.0.subarray(from, from.saturating_add(buffer.len() as u32));
        let taken = part.length() as usize;
        part.copy_to(&mut buffer[..taken]);
        self.position += taken as u64;
        Ok(taken)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| Error::other("it points before its own start"))?;
        Ok(self.position)
    }
}
