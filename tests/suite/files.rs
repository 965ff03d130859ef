//! Folders, globs and archives.

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::harness::{Scratch, assert_holds, lines};

/// One episode over three files. It is whole only if they are read in the order of their numbers.
fn parts() -> [(&'static str, String); 3] {
    let step = |t: usize| {
        lines([
            json!({"obs": [t], "new_obs": [t + 1], "actions": t % 2, "rewards": 1, "eps_id": 5, "dones": t == 2}),
        ])
    };
    [("w_10.json", step(2)), ("w_2.json", step(0)), ("w_9.json", step(1))]
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn archive() -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts().into_iter().chain([("__MACOSX/._w_2.json", "junk".to_owned())]) {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

#[test]
fn folders_globs_zip_and_gzip_give_the_same_episode() {
    let scratch = Scratch::new();
    for (name, text) in parts() {
        scratch.write(&format!("plain/deep/{name}"), &text);
        scratch.write(&format!("odd[1]/{name}.gz"), gzip(&text));
    }
    scratch.write("logs.zip", archive());
    scratch.write("joined.gz", [1, 2, 0].map(|index| gzip(&parts()[index].1)).concat());
    for data in [
        "plain",
        "plain/*/w_*.json",
        "**/w_*.json",
        "odd[1]",
        "logs.zip",
        "joined.gz",
        "plain plain/deep/w_9.json",
    ] {
        let log = scratch.json(&format!("inspect {data}"));
        assert_eq!([&log["episodes"], &log["steps"], &log["chain_breaks"]], [1, 3, 0], "{data}");
    }
}

#[test]
fn files_that_are_passed_over_are_named() {
    let scratch = Scratch::new();
    scratch.write("logs/a.zip", archive());
    scratch.write("logs/readme.txt", "");
    assert_holds(&scratch.json("inspect logs")["warnings"].to_string(), &["readme.txt", "._w_2.json"]);
}

#[test]
fn a_cut_archive_is_refused_by_name() {
    let scratch = Scratch::new();
    for (name, bytes) in [("cut.zip", archive()), ("cut.json.gz", gzip(&parts()[0].1))] {
        scratch.write(name, &bytes[..bytes.len() - 6]);
        scratch.run(&format!("inspect {name}")).refused(&[name, "cut off or damaged"]);
    }
}
