//! `fuzz SECONDS [SEED] [FILE]…` reads damaged copies of the built-in samples and of the files, for that long.
//!
//! A file named `vectors.json` gives its packed columns. It fails at the first panic in Offbeat's own code,
//! or at a file that takes seconds. The file that was being read is left in the system's temporary folder.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use offbeat_policy::panics::is_guarded;
use offbeat_policy::random::Random;
use offbeat_tests::damage::{Sample, Wrapping, samples, unpacked};

const SLOW: Duration = Duration::from_secs(20);

static LIBRARY_PANICS: AtomicUsize = AtomicUsize::new(0);

fn from_file(path: &String) -> Vec<Sample> {
    let (name, bytes) =
        (Path::new(path).file_name().unwrap().to_string_lossy().into_owned(), std::fs::read(path).unwrap());
    if name != "vectors.json" {
        return vec![Sample { name, bytes, wrapping: Wrapping::None }];
    }
    let pickles = str::from_utf8(&bytes)
        .unwrap()
        .split('"')
        .filter(|text| text.starts_with("BCJNG"))
        .filter_map(unpacked);
    let small = pickles.filter(|pickle| pickle.len() < 4096);
    small.map(|bytes| Sample { name: "packed.json".into(), bytes, wrapping: Wrapping::Packed }).collect()
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [seconds, seed] = [0, 1].map(|at| {
        args.get(at).map_or(0, |number| number.parse().expect("give the seconds and a seed first"))
    });
    let samples: Vec<_> = samples().into_iter().chain(args.iter().skip(2).flat_map(from_file)).collect();
    let kept = std::env::temp_dir().join(format!("offbeat-fuzz-{seed}"));
    std::panic::set_hook(Box::new(|panic| {
        if is_guarded() && !panic.location().is_some_and(|place| place.file().starts_with("core")) {
            LIBRARY_PANICS.fetch_add(1, Ordering::Relaxed);
        } else {
            eprintln!("{panic}");
            std::process::exit(1);
        }
    }));
    let (mut random, started) = (Random::new(seed, "fuzz"), Instant::now());
    // Each kind of file gets the same time, so the quick ones get the most tries.
    let mut kinds = std::collections::BTreeMap::<&str, (Duration, Vec<&Sample>, [usize; 2])>::new();
    samples.iter().for_each(|sample| kinds.entry(&sample.name).or_default().1.push(sample));
    while started.elapsed().as_secs() < seconds {
        let (spent, own, [tried, accepted]) = kinds.values_mut().min_by_key(|kind| kind.0).unwrap();
        let (sample, began) = (own[random.below(own.len())].damaged(&mut random), Instant::now());
        // Running out of memory ends the process without a panic.
        std::fs::write(&kept, sample.file()).unwrap();
        (*tried, *accepted) = (*tried + 1, *accepted + usize::from(sample.is_accepted(&mut random)));
        assert!(began.elapsed() < SLOW, "{} took {:?}", sample.name, began.elapsed());
        *spent += began.elapsed();
    }
    let _ = std::fs::remove_file(kept);
    println!("| File | Damaged copies | Still a log |\n|---|---|---|");
    kinds.iter().for_each(|(name, (_, _, [tried, accepted]))| println!("| {name} | {tried} | {accepted} |"));
    println!("\n{} panics of libraries became errors.", LIBRARY_PANICS.load(Ordering::Relaxed));
}
