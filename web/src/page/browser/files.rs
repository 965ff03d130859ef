//! Files into the page, picked or dropped, and out of it.

use std::time::Duration;

use js_sys::{Array, Promise, Uint8Array};
use leptos::prelude::{document, set_timeout};
use offbeat_core::{Error, Place, Result};
use offbeat_data::names::{by_name, is_log_name, no_log_in_folder};
pub use offbeat_web::protocol::blob_of;
use offbeat_web::protocol::{Log, LogFile};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Blob, DataTransfer, File, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry,
    HtmlAnchorElement, HtmlInputElement, Url,
};

use super::{property, unique_name};

fn named(file: File) -> LogFile {
    let path = property(&file, "webkitRelativePath").and_then(|path| path.as_string());
    LogFile { name: path.filter(|path| !path.is_empty()).unwrap_or_else(|| file.name()), blob: file.into() }
}

/// Empties the input, so that the same file can be picked again once it is corrected.
pub fn picked(input: &HtmlInputElement) -> Vec<LogFile> {
    let files = input
        .files()
        .iter()
        .flat_map(|list| (0..list.length()).filter_map(|index| list.get(index)))
        .map(named)
        .collect();
    input.set_value("");
    files
}

/// The browser shows what was dropped only during the event, so that is taken before the future starts.
pub fn dropped(transfer: &DataTransfer) -> impl Future<Output = Result<Vec<LogFile>>> + use<> {
    let (list, mut files, mut entries) = (transfer.items(), Vec::new(), Vec::new());
    for item in (0..list.length()).filter_map(|index| list.get(index)) {
        match item.webkit_get_as_entry().ok().flatten().filter(FileSystemEntry::is_directory) {
            Some(folder) => entries.push(folder),
            None => files.extend(item.get_as_file().ok().flatten().map(named)),
        }
    }
    async move {
        let folder = entries.first().map(FileSystemEntry::name);
        while let Some(entry) = entries.pop() {
            let name = entry.full_path().trim_start_matches('/').to_owned();
            if entry.is_directory() {
                entries.extend(children(entry.unchecked_ref()).await.map_err(|_| unreadable(&name))?);
            } else {
                let entry: &FileSystemFileEntry = entry.unchecked_ref();
                let file = Promise::new(&mut |resolve, reject| {
                    entry.file_with_callback_and_callback(&resolve, &reject)
                });
                let blob = JsFuture::from(file).await.map_err(|_| unreadable(&name))?.unchecked_into();
                files.push(LogFile { name, blob });
            }
        }
        match folder.filter(|_| files.is_empty()) {
            Some(empty) => Err(Error::Data(Place::in_file(empty), no_log_in_folder())),
            None => Ok(files),
        }
    }
}

async fn children(folder: &FileSystemDirectoryEntry) -> std::result::Result<Vec<FileSystemEntry>, JsValue> {
    let (reader, mut found) = (folder.create_reader(), Vec::new());
    loop {
        // A reader gives a hundred entries or so at a time.
        let some = Promise::new(&mut |resolve, reject| {
            if let Err(cause) = reader.read_entries_with_callback_and_callback(&resolve, &reject) {
                let _ = reject.call1(&JsValue::NULL, &cause);
            }
        });
        let some: Array = JsFuture::from(some).await?.unchecked_into();
        if some.length() == 0 {
            return Ok(found);
        }
        found.extend(some.iter().map(JsCast::unchecked_into));
    }
}

fn unreadable(name: &str) -> Error {
    Error::Data(
        Place::in_file(name),
        "cannot be read, or has changed since it was chosen. Check its permissions, and choose it again."
            .into(),
    )
}

/// As the command does it: a file that was given is read whatever its name, and a folder's only if
/// it is named like a log.
pub fn log_of(mut files: Vec<LogFile>) -> Result<Log> {
    files.sort_by(|a, b| by_name(&a.name, &b.name));
    let top = |name: &str| name.split('/').next().unwrap_or_default().to_owned();
    let mut names: Vec<_> = files.iter().map(|file| top(&file.name)).collect();
    names.dedup();
    let (files, others): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|file| file.name.split_once('/').is_none_or(|(_, rest)| is_log_name(rest)));
    let mut filled: Vec<_> = files.iter().map(|file| top(&file.name)).collect();
    filled.dedup();
    if let Some((_, empty)) = names.iter().enumerate().find(|(index, name)| filled.get(*index) != Some(name))
    {
        return Err(Error::Data(Place::in_file(empty), no_log_in_folder()));
    }
    Ok(Log {
        id: unique_name(),
        names,
        files,
        passed_over: others.into_iter().map(|file| file.name).collect(),
    })
}

pub async fn contents(file: &LogFile) -> Result<Vec<u8>> {
    let buffer = JsFuture::from(file.blob.array_buffer()).await.map_err(|_| unreadable(&file.name))?;
    Ok(Uint8Array::new(&buffer).to_vec())
}

/// A browser refuses a file that has changed since it was chosen, and an upload does not say why it failed.
pub async fn require_readable(file: &LogFile) -> Result<()> {
    let blob = file.blob.slice_with_i32_and_i32(0, 1).map_err(|_| unreadable(&file.name))?;
    contents(&LogFile { blob, name: file.name.clone() }).await.map(drop)
}

pub fn download(name: &str, blob: &Blob) {
    // Without a type that a browser knows, it keeps the name's ending.
    let typed = blob.slice_with_f64_and_f64_and_content_type(0.0, blob.size(), "application/octet-stream");
    let (Ok(url), Ok(link)) =
        (typed.and_then(|blob| Url::create_object_url_with_blob(&blob)), document().create_element("a"))
    else {
        return;
    };
    let link: HtmlAnchorElement = link.unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    set_timeout(move || drop(Url::revoke_object_url(&url)), Duration::from_secs(60));
}
