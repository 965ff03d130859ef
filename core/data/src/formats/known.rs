//! Every file format, with how its files are named and how they begin.

use offbeat_policy::error::Result;

use super::{Reading, Source, arrow, hdf5, parquet};

pub type Read = fn(&mut Reading, Source) -> Result<()>;

#[derive(Clone, Copy)]
pub enum Reader {
    /// It is read as a stream, after gzip is unpacked.
    Text,
    Binary(Read),
    /// Its members say whether it is a workbook, numpy's arrays or a folder of logs.
    Zip,
    /// Holds what to do instead.
    Refused(&'static str),
}

struct Format {
    /// These choose the files of a folder or an archive.
    endings: &'static [&'static str],
    /// A file's first bytes decide how it is read, whatever its name.
    signatures: &'static [&'static [u8]],
    reader: Reader,
}

const FORMATS: &[Format] = &[
    Format {
        endings: &[".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".gz"],
        signatures: &[],
        reader: Reader::Text,
    },
    Format { endings: &[".parquet"], signatures: &[b"PAR1\x15"], reader: Reader::Binary(parquet::read) },
    Format {
        endings: &[".arrow", ".feather"],
        signatures: &[b"ARROW1\0"],
        reader: Reader::Binary(arrow::read),
    },
    Format { endings: &[".h5", ".hdf5"], signatures: &[b"\x89HDF"], reader: Reader::Binary(hdf5::read) },
    Format {
        endings: &[".xlsx", ".xlsm", ".npz", ".zip"],
        signatures: &[b"PK\x03\x04", b"PK\x05\x06"],
        reader: Reader::Zip,
    },
    Format {
        endings: &[],
        signatures: &[b"\x93NUMPY"],
        reader: Reader::Refused(
            "this is a single numpy array. Save all of a log's arrays in one file, with `numpy.savez`.",
        ),
    },
    Format {
        endings: &[],
        signatures: &[b"\xd0\xcf\x11\xe0"],
        reader: Reader::Refused(
            "this is an old or password-protected Excel file. Save it as xlsx without a password, or as CSV.",
        ),
    },
];

/// These are taken out while compiling, so that the page, which only lists files, links no reader.
pub const ENDINGS: [&[&str]; FORMATS.len()] = {
    let (mut all, mut at): ([&[&str]; _], _) = ([&[]; _], 0);
    while at < all.len() {
        all[at] = FORMATS[at].endings;
        at += 1;
    }
    all
};

pub fn reader_for(head: &[u8]) -> Reader {
    let fits = |format: &&Format| format.signatures.iter().any(|signature| head.starts_with(signature));
    FORMATS.iter().find(fits).map_or(Reader::Text, |format| format.reader)
}
