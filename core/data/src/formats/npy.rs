//! numpy's file of one array.

use std::ops::Range;

use crate::dtype::{Dtype, MALFORMED, permute};
use crate::value::{MAX_DEPTH, Value};

pub struct Npy {
    /// An array of another type is refused only if it is needed.
    dtype: std::result::Result<Dtype, String>,
    pub shape: Vec<usize>,
    /// In C order.
    data: Vec<u8>,
}

impl Npy {
    pub fn new(mut bytes: Vec<u8>) -> std::result::Result<Self, String> {
        let (start, len) = match bytes.strip_prefix(b"\x93NUMPY") {
            Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
            Some(&[_, _, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            _ => return Err(MALFORMED.into()),
        };
        let header = String::from_utf8_lossy(bytes[start..].get(..len).ok_or(MALFORMED)?).into_owned();
        let after = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1.trim_start());
        let sizes =
            after("shape").and_then(|rest| rest.strip_prefix('(')?.split_once(')')).ok_or(MALFORMED)?.0;
        let sizes = sizes.split([',', ' ', 'L']).filter(|len| !len.is_empty()).map(str::parse);
        let mut shape: Vec<usize> = sizes.collect::<std::result::Result<_, _>>().map_err(|_| MALFORMED)?;
        let code = after("descr").and_then(|rest| rest.strip_prefix('\'')?.split_once('\''));
        let dtype = code.map_or(Err("it is an array of records".into()), |(code, _)| Dtype::described(code));
        bytes.drain(..start + len);
        if let Ok(dtype) = &dtype {
            dtype.require_fit(bytes.len(), &shape)?;
            if after("fortran_order").ok_or(MALFORMED)?.starts_with("True") && shape.len() <= MAX_DEPTH {
                shape.reverse();
                let axes: Vec<_> = (0..shape.len()).rev().collect();
                bytes = permute(&bytes, dtype.size, &mut shape, &axes)?;
            }
        }
        Ok(Self { dtype, shape, data: bytes })
    }

    pub fn rows(&self, rows: Range<usize>) -> std::result::Result<Value, String> {
        let (all, rest) = self.shape.split_first().unwrap_or((&1, &[]));
        let width = self.data.len() / all.max(&1);
        let bytes = self.data.get(rows.start * width..rows.end * width).ok_or(MALFORMED)?;
        self.dtype.as_ref()?.decode(bytes, [&[rows.len()], rest].concat())
    }
}
