//! Embeds the files that `web/build` left in `page/`, if there are any.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable =
        |name: &str| env::var_os(name).ok_or_else(|| io::Error::other(format!("{name} is not set")));
    let page = Path::new(&variable("CARGO_MANIFEST_DIR")?).join("page");
    let mut rows = Vec::new();
    if page.join("index.html").exists() {
        for entry in fs::read_dir(&page)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                rows.push(format!("({:?}, include_bytes!({:?})),", entry.file_name(), entry.path()));
            }
        }
    }
    rows.sort();
    // Watching a path that does not exist would rebuild every time, so then the folder around it is watched.
    println!("cargo::rerun-if-changed={}", if page.exists() { "page" } else { "." });
    fs::write(Path::new(&variable("OUT_DIR")?).join("page.rs"), format!("&[{}]", rows.concat()))
}
