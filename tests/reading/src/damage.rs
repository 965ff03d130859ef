//! Damages files at random and reads them. Every result must be a log or an error.

use std::io::{Cursor, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use offbeat_data::{BadCells, DataConfig, Loader, MemorySink};
use offbeat_policy::random::Random;

use crate::tables::{offers, plant};

const PIECES: [&[u8]; 24] = [
    b"",
    b",",
    b";",
    b"\"",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xff\xff\xff\x7f",
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"-",
    b"1e999",
    b"NaN",
    b"[",
    b"]",
    b"{",
    b"}",
    b":",
    b"/",
    b"(",
    b"\x94",
    b"h\x01",
    b"99999999999999999999",
    "é−".as_bytes(),
];

/// What wraps the bytes that are damaged. Damage to the wrapping itself would only fail its checksum.
#[derive(Clone, Copy, PartialEq)]
pub enum Wrapping {
    None,
    /// A pickle in a packed column.
    Packed,
    /// One array of an npz file.
    Npy,
}

#[derive(Clone)]
pub struct Sample {
    pub name: String,
    pub bytes: Vec<u8>,
    pub wrapping: Wrapping,
}

pub fn pack(pickle: &[u8]) -> String {
    let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
    frame.write_all(pickle).unwrap();
    STANDARD.encode(frame.finish().unwrap())
}

pub fn unpacked(packed: &str) -> Option<Vec<u8>> {
    let (frame, mut pickle) = (STANDARD.decode(packed).ok()?, Vec::new());
    lz4_flex::frame::FrameDecoder::new(&frame[..]).read_to_end(&mut pickle).ok().map(|_| pickle)
}

fn npy(shape: &str, fortran: &str, numbers: u8) -> Vec<u8> {
    let header = format!("{{'descr': '<f4', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let values: Vec<_> = (0..numbers).flat_map(|value| f32::from(value).to_le_bytes()).collect();
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &values].concat()
}

/// One for each parser that is Offbeat's own.
pub fn samples() -> Vec<Sample> {
    let sample =
        |name: &str, bytes: &[u8], wrapping| Sample { name: name.into(), bytes: bytes.into(), wrapping };
    let short = |table: String| table.lines().take(9).map(|line| format!("{line}\n")).collect::<String>();
    let readings = |minute| {
        format!(
            "temp;3.4.24 8:0{minute};1,{minute}\nsetpoint;3.4.24 8:0{minute};{minute}\nyield;3.4.24 8:0{minute};2\n"
        )
    };
    let pickle = b"\x80\x04\x8c\x12numpy.core.numeric\x94\x8c\x0b_frombuffer\x94\x93\x94(C\x08\0\0\x80?\0\0\0@\x8c\x05numpy\x8c\x05dtype\x93\x8c\x02f4\x89\x88\x87R\x94(K\x03\x8c\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\0tbK\x02K\x01\x86\x8c\x01CtR.";
    vec![
        sample("offers.csv", offers(8, 1).as_bytes(), Wrapping::None),
        sample("plant.csv", short(plant(1, 1)).as_bytes(), Wrapping::None),
        sample("tags.csv", ("Plant 1\ntag;time;value\n".to_owned() + &(1..5).map(readings).collect::<String>()).as_bytes(), Wrapping::None),
        sample("records.json", br#"[{"t": 0, "x": {"a": [1, 2], "b": "red"}, "action": "up", "reward": 1, "done": false}, {"t": 1, "x": {"a": [3, 4], "b": "blue"}, "action": "down", "reward": 2.5, "done": true}]"#, Wrapping::None),
        sample("steps.json", br#"{"obs": [[1, 2], [3, 4]], "new_obs": [[3, 4], [5, 6]], "actions": [0, 1], "rewards": [1, 2], "eps_id": [7, 7], "t": [0, 1], "dones": [0, 1]}"#, Wrapping::None),
        sample("packed.json", pickle, Wrapping::Packed),
        sample("arrays.npz", &npy("(2, 3)", "True", 6), Wrapping::Npy),
    ]
}

impl Sample {
    #[must_use]
    pub fn damaged(&self, random: &mut Random) -> Self {
        let mut bytes = self.bytes.clone();
        for _ in 0..=random.below(3) {
            let [at, from] = [(); 2].map(|()| random.below(bytes.len() + 1));
            let piece = match random.below(3) {
                0 => vec![random.below(256) as u8],
                1 => PIECES[random.below(PIECES.len())].to_vec(),
                _ => bytes[from..bytes.len().min(from + random.below(24))].to_vec(),
            };
            // A binary file only stays readable at all if its offsets hold.
            let replaced = if random.below(3) > 0 { piece.len() } else { random.below(6) };
            bytes.splice(at..bytes.len().min(at + replaced), piece);
        }
        Self { bytes, ..self.clone() }
    }

    pub fn file(&self) -> Vec<u8> {
        match self.wrapping {
            Wrapping::None => self.bytes.clone(),
            Wrapping::Packed => {
                format!(r#"{{"obs": "{}", "actions": [0, 1], "rewards": [1, 2]}}"#, pack(&self.bytes)).into()
            }
            Wrapping::Npy => {
                let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
                for (name, bytes) in [
                    ("observations", &self.bytes),
                    ("actions", &npy("(2,)", "False", 2)),
                    ("rewards", &npy("(2, 1)", "False", 2)),
                ] {
                    let stored = zip::write::SimpleFileOptions::default()
                        .compression_method(zip::CompressionMethod::Stored);
                    archive.start_file(format!("{name}.npy"), stored).unwrap();
                    archive.write_all(bytes).unwrap();
                }
                archive.finish().unwrap().into_inner()
            }
        }
    }

    /// Whether it is a log without errors. One that is has only finite figures.
    pub fn is_accepted(&self, random: &mut Random) -> bool {
        let mut config = DataConfig::default();
        config.bad_cells = [None, Some(BadCells::Drop), Some(BadCells::Fill)][random.below(3)];
        let mut loader = Loader::new(&config, MemorySink::default()).unwrap();
        let read = loader.read_file(&self.name, Cursor::new(self.file()), |_, _| Ok(()));
        let Ok(dataset) = read.and_then(|()| loader.finish()) else { return false };
        let (summary, is_clean) = (dataset.summary(), dataset.require_clean().is_ok());
        assert!(
            !is_clean
                || (summary.mean_episode_return.is_finite()
                    && summary.obs.iter().all(|column| column.mean.is_some()))
        );
        is_clean
    }
}
