//! A run's job as it is to lie beside its logs, wherever the run was made.

use super::job::Job;
use super::progress::UPLOAD_FOLDER;

/// What a log to judge on is called before its own name, if the one to learn from has that name too.
pub const EVALUATION: &str = "evaluation-";

/// The folders of a path, as far as they hold no glob.
fn folders(path: &str) -> Vec<&str> {
    let mut parts: Vec<_> = path.trim_end_matches('/').split('/').collect();
    parts.pop();
    parts.into_iter().take_while(|part| !part.contains(['*', '?', '['])).collect()
}

/// The name that a file had before it was sent to the server.
fn as_sent(path: &str) -> Option<&str> {
    let (batch, name) = path.rsplit_once('/')?;
    let uploads = batch.rsplit_once('/')?.0;
    (uploads.ends_with(UPLOAD_FOLDER) || uploads == "../uploads").then_some(name)
}

impl Job {
    /// With its logs' paths as seen from the folder of the first.
    #[must_use]
    pub fn beside_its_logs(mut self) -> Self {
        let first =
            self.data.train.first().map_or(String::new(), |path| as_sent(path).unwrap_or(path).into());
        let home = folders(&first);
        let moved = |path: &String| {
            let shared = folders(path).iter().zip(&home).take_while(|(own, other)| own == other).count();
            let rest = path.trim_end_matches('/').splitn(shared + 1, '/').last().unwrap_or_default();
            match as_sent(path) {
                Some(name) => name.to_owned(),
                None if path.starts_with('/') && shared == 0 => path.clone(),
                None => "../".repeat(home.len() - shared) + rest,
            }
        };
        let train: Vec<_> = self.data.train.iter().map(moved).collect();
        let apart = |name: String| if train.contains(&name) { format!("{EVALUATION}{name}") } else { name };
        self.data.eval = self.data.eval.iter().map(moved).map(apart).collect();
        self.data.train = train;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_count_from_the_first_log() {
        for (given, wanted) in [
            (["/srv/runs/uploads/a/log.csv", "../uploads/b/log.csv"], ["log.csv", "evaluation-log.csv"]),
            (["../../logs/may/*.csv", "../../logs/june/"], ["*.csv", "../june"]),
            (["/data/*/log.csv", "/data/test.csv"], ["*/log.csv", "test.csv"]),
            (["log.csv", "/data/test.csv"], ["log.csv", "/data/test.csv"]),
        ] {
            let mut job = Job::default();
            (job.data.train, job.data.eval) = (vec![given[0].into()], vec![given[1].into()]);
            let data = job.beside_its_logs().data;
            assert_eq!([data.train, data.eval].concat(), wanted);
        }
    }
}
