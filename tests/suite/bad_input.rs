//! Bad input makes the command exit with 2, say where the fault is, and write nothing.

use offbeat_tests::damage::pack;

use crate::harness::{Scratch, assert_holds};

const GOOD: &str =
    r#"{"obs": [[1, 2], [3, 4]], "actions": [[1.5], [2.5]], "rewards": [1, 2], "dones": [false, true]}"#;

#[test]
fn a_bad_log_is_refused_by_file_line_and_field() {
    let system = format!("\"{}\"", pack(b"\x80\x02cposix\nsystem\nX\x09\0\0\0touch ran\x85R."));
    let cases: [(&str, &str, &[&str]); 17] = [
        (
            ", [2.5]], \"rewards\": [1, 2], \"dones\": [false, true]}",
            ", [2.",
            &["field \"actions\"", "cut off"],
        ),
        ("[1, 2], \"dones\"", "[1,, 2], \"dones\"", &["field \"rewards\"", "column 68"]),
        (GOOD, "obs,action,reward", &["not a JSON log"]),
        ("[3, 4]", "[3]", &["row 2, field \"obs\"", "1 number"]),
        ("[[1, 2], [3, 4]]", "[[1], [3]]", &["field \"obs\"", "first `obs` had 2"]),
        ("[[1.5], [2.5]]", "[[1.5]]", &["field \"actions\"", "1 row", "2 rows"]),
        ("[false, true]", "[false, true, true]", &["field \"dones\"", "3 rows"]),
        ("[3, 4]", "[3, NaN]", &["row 2, field \"obs[1]\""]),
        ("[3, 4]", "[\"n/a\", 4]", &["row 2, field \"obs[0]\""]),
        ("[3, 4]", "[3, 1e39]", &["row 2, field \"obs[1]\""]),
        ("[1, 2], \"dones\"", "[-Infinity, 2], \"dones\"", &["row 1, field \"rewards\"", "-Infinity"]),
        ("[1, 2], \"dones\"", "[1, \"null\"], \"dones\"", &["row 2, field \"rewards\""]),
        ("[2.5]", "[250]", &["row 2, field \"actions\"", "far outside"]),
        ("[false, true]", "[false, 2]", &["row 2, field \"dones\""]),
        ("\"rewards\"", "\"reward\"", &["field \"rewards\"", "missing"]),
        ("[[1, 2], [3, 4]]", &system, &["field \"obs\"", "posix.system"]),
        ("[[1, 2], [3, 4]]", "\"BCJNGGhA3gMA\"", &["field \"obs\"", "damaged"]),
    ];
    let scratch = Scratch::new();
    for (good, bad, parts) in cases {
        scratch.write("logs/bad.json", format!("{GOOD}\n\n{}\n{GOOD}\n", GOOD.replace(good, bad)));
        let ran = scratch.run("train --data logs --action-low 0 --action-high 10 --out run --json");
        ran.refused(&[&["bad.json, line 3"], parts].concat());
        assert!(ran.stdout.is_empty() && !scratch.path("run").exists() && !scratch.path("ran").exists());
    }
}

#[test]
fn inspect_lists_all_bad_cells_and_succeeds() {
    let scratch = Scratch::new();
    scratch.write(
        "log.json",
        GOOD.replace("[3, 4]", "[NaN, Infinity]").replace("[1, 2], \"dones", "[1, null], \"dones"),
    );
    let log = scratch.json("inspect log.json");
    assert_holds(&log["warnings"].to_string(), &["obs[0]", "obs[1]", "rewards"]);
    assert_eq!(log["obs_mean"], serde_json::json!([1.0, 2.0]));
    scratch.run("train --data log.json").refused(&["obs[0]", "obs[1]", "rewards"]);
}

#[test]
fn empty_missing_and_foreign_files_are_refused_by_name() {
    let scratch = Scratch::with_log();
    scratch.write("empty.json", "");
    scratch.write("blank.json", "\n \n");
    scratch.write("table.json", "PAR1\x15 and so on");
    scratch.write("folder/notes.txt", "");
    for (name, part) in [
        ("empty.json", "empty"),
        ("blank.json", "empty"),
        ("table.json", "Parquet file"),
        ("gone.json", "no such file"),
        ("folder", "no log"),
        ("*.gz", "no file matches"),
    ] {
        scratch.run(&format!("train --data log.json {name}")).refused(&[name, part]);
        scratch.run(&format!("train --data log.json --eval-data {name}")).refused(&[name, part]);
    }
    assert!(!scratch.path("runs").exists());
}

#[test]
fn a_bad_setting_is_refused_by_key() {
    let scratch = Scratch::with_log();
    scratch.write("job.toml", "algo = \"marwil\"\n\n[params]\nbetta = 2\n");
    scratch.write("table.csv", "x,action,reward\n1,2,3\n");
    scratch.run("inspect job.toml").refused(&["job.toml", "is a job file"]);
    scratch.run("train --env room.py:Room").refused(&["python:room.py:Room"]);
    for (flags, parts) in [
        ("job.toml", &["job.toml, line 4", "params.betta", "Did you mean `beta`?"][..]),
        ("log.json", &["not a job file", "--data log.json"]),
        ("table.csv", &["not a job file", "--data table.csv"]),
        ("--set model.hiden=[3]", &["model.hiden"]),
        ("--set params.lr", &["KEY=VALUE"]),
        ("--set params.lr=-1", &["params.lr", "above 0"]),
        ("--set model.hidden=[1000000]", &["model.hidden", "4096"]),
        ("--set params.batch_size=0", &["params.batch_size"]),
        (
            "--algo marwil --set params.batch_size=65536 --set model.hidden=[4096,4096]",
            &["params.batch_size", "32768"],
        ),
        ("--algo bc --set params.beta=1", &["params.beta"]),
        ("--set params.bc_logstd_coeff=0.1", &["params.bc_logstd_coeff", "a choice"]),
        ("--algo td3bc", &["td3bc needs continuous actions", "iql"]),
        ("--algo cql --set params.samples=4", &["params.samples", "discrete"]),
        ("--algo iql --set params.expectile=1", &["params.expectile", "from 0.5 to 0.99"]),
        ("--set params.actor_penalty=1", &["params.actor_penalty", "td3bc"]),
        ("--set evaluation.every=10", &["evaluation.every", "1000"]),
        ("--set evaluation.cross_fit=true --set evaluation.test_share=0.5", &["evaluation.test_share"]),
        ("--algo bc --no-evaluate --set evaluation.cross_fit=true", &["evaluation.cross_fit"]),
        ("--history 65", &["data.history", "1 to 64"]),
        ("--block 1", &["data.block"]),
        ("--allowed nothing", &["no column \"nothing\""]),
        ("--action-kind discrete,continuous", &["2 kinds", "1 number"]),
        ("--algo dreamer", &["dreamer", "iql, marwil"]),
        ("--device cuda", &["device", "CPU", "the Cargo feature `cuda`"]),
        ("--set evaluation.on_gpu=true", &["evaluation.on_gpu", "--device"]),
        ("--env moon", &["moon", "cartpole, pendulum"]),
        ("--env cartpole --time-limit 200000", &["env.time_limit", "the log's time limit"]),
        ("--env pendulum", &["3 observation values", "takes 4"]),
        ("--normalized-actions", &["--action-low"]),
        ("--action-low 0,0 --action-high 1", &["--action-high"]),
        ("--action-low 0,0 --action-high 1,1", &["2 limits", "1 amount"]),
        ("--action-low 3 --action-high -3", &["lower one first"]),
        ("--time-limit 2", &["data.time_limit", "longer"]),
        ("--no-evaluate --eval-data log.json", &["data.eval"]),
    ] {
        scratch.run(&format!("train {flags} --data log.json")).refused(parts);
    }
    scratch.run("train").refused(&["--data"]);
    assert!(!scratch.path("runs").exists());
}

#[test]
fn a_wrong_policy_or_a_log_of_another_process_is_refused() {
    let scratch = Scratch::with_policy();
    scratch.write("other.json", GOOD);
    scratch.write("cut.safetensors", &scratch.bytes("run/policy.safetensors")[..2000]);
    scratch.run("evaluate run --data other.json").refused(&["other.json", "obs[2]"]);
    scratch
        .run("rollout cut.safetensors --env cartpole")
        .refused(&["cut.safetensors", "not a whole Offbeat policy"]);
    scratch.run("act log.json").refused(&["log.json", "not a whole Offbeat policy"]);
    scratch.run("act .").refused(&["policy.safetensors", "no such file"]);
}
