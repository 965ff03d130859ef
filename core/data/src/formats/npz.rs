//! numpy's archive of arrays.

use offbeat_policy::error::{Error, Place, Result};

use super::arrays::{self, Stored};
use super::npy::Npy;
use super::source::member_names;
use super::{Reading, Source};
use crate::value::MAX_DEPTH;

pub fn read(reading: &mut Reading, source: Source) -> Result<()> {
    let size = source.size().map_err(|cause| reading.damaged(cause))?;
    let mut archive = source.archive().map_err(|cause| reading.damaged(cause))?;
    let (file, mut arrays) = (reading.loader.file_name().to_owned(), Vec::new());
    for (index, name) in member_names(&archive).map_err(|cause| reading.damaged(cause))?.iter().enumerate() {
        let Some(key) = name.strip_suffix(".npy") else { continue };
        let bytes =
            reading.whole(&file, &mut archive.by_index(index).map_err(|cause| reading.damaged(cause))?)?;
        let npy = Npy::new(bytes).map_err(|cause| {
            Error::Data(
                Place::in_file(&file).at_field(key),
                format!("{cause}. Save it again with `numpy.savez`."),
            )
        })?;
        let path = key.split('/').take(MAX_DEPTH).map(str::to_owned).collect();
        arrays.push(Stored { path, shape: npy.shape.clone(), read: Box::new(move |rows| npy.rows(rows)) });
    }
    arrays::read(reading, arrays, size)
}
