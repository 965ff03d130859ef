//! Reading tables: their spellings, their columns' roles and the order of their rows.

use offbeat_policy::random::Random;
use offbeat_reading_tests::damage::samples;
use offbeat_reading_tests::summary::{clean, content, names, refused, says};
use offbeat_reading_tests::tables::{cells, changed, offers, only, plant, shuffled};
use offbeat_reading_tests::{assert_holds, config, lines, load_files};
use serde_json::{Value, json};

#[test]
fn a_table_gives_the_figures_that_its_cells_add_up_to() {
    let log = clean(
        "run,t,level,colour,action,reward\nb,1,4,red,up,8\na,1,2,Blue,down,2\nb,0,3,RED,up,4\na,0,1, red,up,1\n",
        &[],
    );
    assert_eq!(
        (log.returns.clone(), log.obs_dim, log.obs_mean.clone()),
        (vec![3.0, 12.0], 2, vec![Some(2.5), None])
    );
    assert_eq!(names(&log), ["level", "colour=Blue", "colour=red"]);
    assert_eq!((log.obs[2].mean, log.actions[0].mean), (Some(0.75), Some(0.75)));
    assert_eq!(log.labels.actions[0].labels, ["down", "up"]);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let table = offers(200, 1);
    let with = |separator, change: fn(&str, &str) -> String| {
        changed(&table, separator, |_, name, cell| change(name, cell))
    };
    fn date(cell: &str, form: &str) -> String {
        form.replace('Y', &cell[..4]).replace('M', &cell[5..7]).replace('D', &cell[8..])
    }
    let german = with(";", |name, cell| match name {
        "date" => date(cell, "D.M.Y"),
        "spend" if cell.len() > 6 => format!("{}.{} €", &cell[..1], cell[1..].replace('.', ",")),
        _ => cell.replace('.', ","),
    });
    let american = with(",", |name, cell| match name {
        "date" => date(cell, "M/D/Y 12:00 A").replace(" A", " AM"),
        "spend" if cell.len() > 6 => format!("\"${},{}\"", &cell[..1], &cell[1..]),
        "allowed_voucher" => (cell == "yes").to_string().to_uppercase(),
        _ => cell.to_owned(),
    });
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let (header, body) = table.split_once('\n').unwrap();
    let saved: Vec<Vec<u8>> = vec![
        german.chars().map(|sign| if sign == '€' { 0x80 } else { sign as u8 }).collect(),
        format!("sep=;\r\n{german}").into(),
        american.into(),
        with("\t", |name, cell| if name == "date" { date(cell, "D/M/Y") } else { format!(" {cell} ") })
            .into(),
        with("|", |_, cell| format!("\"{cell}\"")).into(),
        changed(&table, ",", |row, _, cell| if row % 7 == 0 { cell.to_uppercase() } else { cell.into() })
            .into(),
        format!("\u{feff}{}", table.replace('\n', "\r\n")).into(),
        table.replace('\n', "\r").into(),
        utf16(&format!("\u{feff}{table}")),
        utf16(&format!("\u{feff}{}", table.replace(',', "\t"))),
        format!(
            "Offers made, by day,,,,,,\nExported:,2025-01-31\n,,,,,,,\n{}",
            table.replace("\nC000", "\n\n,,,,,,,\nC000")
        )
        .into(),
        format!("{header}\n,,,EUR,,,,EUR\n{body}{header}\nTotal,,,12345,,,,678").into(),
        table.replace('\n', ",\n").into(),
    ];
    let (expected, mut random) = (content(&clean(&table, &[])), Random::new(1, "chunks"));
    for (index, bytes) in saved.iter().enumerate() {
        let log = load_files(&[("log.csv", bytes)], &config(&[]), 1 + random.below(300)).unwrap();
        assert_eq!((log.require_clean(), content(&log.summary())), (Ok(()), expected.clone()), "{index}");
    }

    let rows = cells(&table);
    let value = |cell: &str| cell.parse::<f64>().map_or(json!(cell), Value::from);
    let records: Vec<Value> = rows[1..]
        .iter()
        .map(|row| rows[0].iter().zip(row).map(|(name, cell)| (*name, value(cell))).collect())
        .collect();
    for text in [
        lines(records.clone()),
        format!("{:#}", json!(records)),
        json!({ "rows": records }).to_string(),
        format!("{{\"data\": [\n{}]}}", lines(records.clone()).trim_end().replace('\n', ",\n")),
    ] {
        assert_eq!(content(&clean(text, &[])), expected);
    }
}

#[test]
fn files_of_one_table_are_matched_by_name_and_may_be_spelled_differently() {
    let files: [(&str, &[u8]); 2] =
        [("1.csv", b"x,action,reward\n1.5,a,1.125\n"), ("2.csv", b"Reward;X;Action\n2,125;0,5;b\n")];
    let log = load_files(&files, &config(&[]), 9).unwrap().summary();
    assert_eq!((log.returns, log.obs_mean), (vec![1.125, 2.125], vec![Some(1.0)]));
    let other = load_files(&[files[0], ("3.csv", b"name,price\nbolt,2\n")], &config(&[]), 9);
    assert_holds(&other.err().unwrap().to_string(), &["3.csv", "other columns than 1.csv"]);
}

#[test]
fn what_could_mean_two_things_is_refused_with_the_setting_that_decides() {
    let thousands = "x;action;reward\n1;a;1.234\n2;b;2.500\n";
    refused(thousands, &[], &["row 2, column \"reward\"", "1.234 or 1234", "--decimal"]);
    assert_eq!(clean(thousands, &["data.decimal=comma"]).returns, [1234.0, 2500.0]);
    assert_eq!(clean(thousands.replace("2;b", "2,5;b"), &[]).returns, [1234.0, 2500.0]);

    let dates = "date,x,action,reward\n01/02/2024,1,a,1\n02/01/2024,2,b,2\n";
    refused(dates, &[], &["row 2, column \"date\"", "--dates day-first"]);
    assert_eq!(clean(dates, &["data.dates=day_first"]).returns, [2.0, 1.0]);
    assert_eq!(clean(dates, &["data.dates=month_first"]).returns, [1.0, 2.0]);
}

#[test]
fn a_broken_table_is_refused_at_its_row() {
    for (text, parts) in [
        ("x,action,reward\n1,a,1\n\n2,b,2,5\n3,a,1\n", &["row 4", "4 cells", "decimal comma"][..]),
        ("x,action,reward\r\n1,a,1\r\n2,\"b,2\r\n3,a,1\r\n", &["row 3", "quote"]),
        ("1.5,0,2\n2.5,1,3\n", &["--action and --reward", "\"column_3\""]),
        ("x,y,z\n1,2,3\n", &["--action and --reward", "\"x\", \"y\", \"z\""]),
        ("episode,action,reward\n1,a,1\n1,b,2\n", &["no column is left", "--obs"]),
        ("x,action,reward\n", &["log.csv", "empty"]),
        (&format!("x,action,reward\n1,a,\"{}", "9".repeat(17 << 20)), &["row 2", "16 MiB"]),
        (&"x,".repeat(40_000), &["row 1", "16,384"]),
    ] {
        refused(text, &[], parts);
    }
    let table = plant(2, 1);
    for (setting, parts) in [
        ("data.action=['feed']", &["data.action", "no column \"feed\"", "\"feed_sp\""][..]),
        ("data.reward='yield - enrgy'", &["data.reward", "\"enrgy\""]),
        ("data.reward=run", &["\"run\" must hold numbers"]),
        ("data.time=run", &["data.time", "\"R0\""]),
        ("data.interval=soon", &["data.interval", "5min"]),
        ("data.gap=soon", &["data.gap", "5min"]),
        ("data.reward_delay=50", &["data.reward_delay"]),
        ("data.sheet=Data", &["data.sheet", "workbook"]),
    ] {
        refused(&table, &[setting], parts);
    }
    refused(
        r#"{"obs": [1], "actions": 0, "rewards": 1}"#,
        &["data.episode=run"],
        &["data.episode", "is for tables"],
    );
}

#[test]
fn bad_cells_are_named_and_can_be_dropped_or_filled() {
    let bad = [
        (3, "pressure", ""),
        (5, "conc", "I/O Timeout"),
        (7, "pressure", "9.9e37"),
        (9, "feed_sp", "inf"),
        (11, "yield", "#N/A"),
    ];
    let table = changed(&plant(2, 1), ",", |row, name, cell| {
        bad.iter().find(|it| (it.0, it.1) == (row, name)).map_or(cell, |it| it.2).into()
    });
    let parts = [
        "row 3, column \"pressure\": is blank",
        "row 5, column \"conc\": holds \"I/O Timeout\"",
        "row 7",
        "row 9",
        "row 11",
        "--bad-cells",
    ];
    refused(&table, &["data.bad_cells=refuse"], &parts);
    refused(&table, &[], &parts[1..]);
    let [dropped, filled] = ["drop", "fill"].map(|how| clean(&table, &[&format!("data.bad_cells={how}")]));
    assert_eq!([dropped.steps, dropped.episodes, filled.steps, filled.episodes], [95, 7, 98, 4]);
    says(
        &filled,
        &[
            "row 3, column \"pressure\": is blank",
            "row 5, column \"conc\": is a bad input, and counts as blank (2 cells",
            "row 9: rows with a bad cell were dropped",
        ],
    );

    let short = "run,x,action,reward\n1,1,a,1\n1,,b,\n1,7,a,1\n2,,a,1\n2,4,b,1\n";
    let log = clean(short, &["data.bad_cells=fill", "data.reward='fill(reward, 0)'"]);
    // The first blank follows a 1. The second has nothing before it, and gets the median, 4.
    assert_eq!((log.obs_mean, log.returns), (vec![Some(17.0 / 5.0)], vec![2.0, 2.0]));
}

#[test]
fn a_running_process_is_cut_where_its_reward_was_not_measured() {
    let table = only(&plant(2, 1), &["pressure", "conc", "feed_sp", "steam_sp", "yield"]);
    let table = changed(&table, ",", |row, name, cell| {
        if name == "yield" && (40..43).contains(&row) { "" } else { cell }.into()
    });
    let log = clean(&table, &["data.rows=process"]);
    assert_eq!([log.steps, log.episodes], [97, 2]);
    says(&log, &["row 40, column \"yield\": rows without a reward were left out (3 rows"]);
}

#[test]
fn bad_cells_of_a_json_log_can_be_dropped_or_filled_too() {
    let episode = |obs: &str| {
        format!(
            "{{\"obs\": [{obs}], \"actions\": [0, 1, 0, 1], \"rewards\": [1, 2, 4, 8], \"dones\": [0, 0, 0, 1]}}\n"
        )
    };
    let text = episode("1, NaN, 3, 4") + &episode("5, 6, 7, 8") + &episode("9, 8, 7, 6");
    let dropped = clean(&text, &["data.bad_cells=drop"]);
    // The piece after the cut is short, but its `dones` is still the time limit.
    assert_eq!((dropped.returns, dropped.terminated), (vec![1.0, 12.0, 15.0, 15.0], 0));
    assert_eq!(clean(&text, &["data.bad_cells=fill"]).obs_mean, [Some(65.0 / 12.0)]);
}

#[test]
fn the_guess_leaves_out_identifiers_and_what_is_known_only_afterwards() {
    let table = offers(300, 1);
    let log = clean(&table, &[]);
    assert_eq!(names(&log), ["segment=Crème", "segment=Gold", "segment=Silver", "spend", "allowed_voucher"]);
    says(
        &log,
        &[
            "--action offer --reward profit",
            "after the decision: \"bought\"",
            "free text that predicts nothing: \"customer\"",
            "--episode customer",
        ],
    );
    says(&log, &["\"allowed_voucher\" for \"voucher\"", "each row was read as a decision of its own"]);
    // Its values give it away, whatever it is called.
    says(&clean(table.replacen("bought", "flag", 1), &[]), &["after the decision: \"flag\""]);

    let stated =
        clean(&table, &["data.obs=['bought', 'spend']", "data.episode=customer", "data.endings=cut_off"]);
    assert!(stated.episodes < 150 && stated.truncated == stated.episodes);
    says(
        &clean(&table, &["data.obs=['bought', 'spend']"]),
        &["these inputs look recorded after the decision: \"bought\""],
    );
    let broken = table.replacen("yes,voucher", "no,voucher", 1);
    refused(broken, &[], &["column \"allowed_voucher\"", "forbids the choice"]);
}

#[test]
fn rows_in_any_order_give_the_same_episodes() {
    let table = plant(6, 1);
    let expected = clean(&table, &[]);
    assert_eq!(
        (expected.episodes, names(&expected), expected.action_kind),
        (6, vec!["pressure", "conc"], "continuous")
    );
    let unnamed = only(&table, &["timestamp", "pressure", "conc", "feed_sp", "steam_sp", "yield"]);
    for seed in 0..10 {
        assert_eq!(content(&clean(shuffled(&table, seed), &[])), content(&expected));
        assert_eq!(clean(shuffled(&unnamed, seed), &[]).returns, expected.returns);
    }
    says(
        &clean(&unnamed, &[]),
        &["one running process", "row 52, column \"timestamp\": comes over 7.5min after", "5 gaps"],
    );
    assert_eq!(clean(&unnamed, &["data.gap=2d"]).episodes, 1);
    assert_eq!(clean(&unnamed, &["data.rows=independent"]).terminated, 300);
    let two_columns = unnamed.replacen("timestamp", "date,clock", 1).replace(' ', ",");
    assert_eq!(clean(shuffled(&two_columns, 1), &[]).returns, expected.returns);
}

#[test]
fn flags_and_a_count_that_starts_anew_end_episodes() {
    let ends = |text: &str, settings: &[&str]| {
        let log = clean(text, settings);
        (log.returns, [log.terminated, log.truncated, log.incomplete])
    };
    let flagged = "x,action,reward,terminated,timeout\n1,0,1,,\n2,1,2,TRUE,\n3,0,4,,TRUE\n4,1,8,,\n";
    assert_eq!(ends(flagged, &[]), (vec![3.0, 4.0, 8.0], [1, 2, 0]));
    let counted = "step,x,action,reward\n0,1,0,1\n1,2,1,2\n2,3,0,4\n0,4,1,8\n1,5,1,16\n";
    assert_eq!(ends(counted, &[]), (vec![7.0, 24.0], [0, 0, 2]));
    assert_eq!(ends(counted, &["data.endings=real"]), (vec![7.0, 24.0], [2, 0, 0]));
    says(
        &clean("x,action,reward,done\n1,0,1,0\n2,1,2,1\n", &[]),
        &["real endings or time limits", "read as a real ending"],
    );
    refused(
        "run,t,x,action,reward\n1,1,1,0,1\n1,0,2,1,1\n1,1,3,0,1\n1,2,3,0,1\n1,1,4,0,1\n",
        &[],
        &["also the time of another row"],
    );
}

#[test]
fn a_reward_may_be_a_formula_in_a_later_row() {
    let table = "run,out,power (kW),action\n1,10,1,0\n1,20,2,1\n1,30,3,0\n2,5,1,1\n2,6,2,0\n";
    let log = clean(table, &["data.reward='out - 2 * power (kW)'", "data.reward_delay=1"]);
    assert_eq!(
        (names(&log), log.steps, log.returns.clone()),
        (vec!["out", "power (kW)"], 3, vec![40.0, 2.0])
    );
}

#[test]
fn an_export_of_tags_is_resampled_to_each_tags_latest_reading() {
    let table = plant(3, 1);
    let rows = cells(&table);
    let readings = (2..7)
        .flat_map(|tag| rows[1..].iter().map(move |row| (tag, row)))
        .map(|(tag, row)| format!("{},{},{}\n", rows[0][tag], row[0], row[tag]));
    let long = shuffled(&("TagName,Timestamp,Value\n".to_owned() + &readings.collect::<String>()), 1);
    assert_eq!(clean(&long, &[]).returns, clean(&table, &[]).returns);

    let uneven =
        "tag,time,value\ntemp,0,1\nsetpoint,3,50\nyield,0,7\ntemp,9,2\ntemp,11,4\nyield,20,9\ntemp,21,8\n";
    let log = clean(uneven, &["data.interval=10", "data.rows=process"]);
    // At 0 the set-point is not known yet. At 10 the temperature is 2, and at 20 it is 4.
    assert_eq!((log.steps, log.obs_mean, log.returns), (2, vec![Some(3.0)], vec![16.0]));
}

#[test]
fn errors_among_labels_and_words_among_amounts_are_bad_cells() {
    let table = |action: fn(usize) -> String| {
        "x,action,reward\n".to_owned()
            + &(0..100)
                .map(|row| format!("{},{},{}\n", row * 7 % 10, action(row), row % 3))
                .collect::<String>()
    };
    refused(
        table(|row| ["a", "None", "#N/A"][row % 3].into()),
        &[],
        &["row 4, column \"action\": holds \"#N/A\""],
    );
    refused(
        table(|row| if row % 10 == 5 { "I/O Timeout".into() } else { (row % 20).to_string() }),
        &[],
        &["row 7", "I/O Timeout"],
    );
    assert_eq!(
        clean(table(|row| ["5", "10", "none"][row % 3].into()), &[]).labels.actions[0].labels,
        ["5", "10", "none"]
    );
    assert_eq!(clean(table(|row| format!("0{row:02}.5")), &[]).action_kind, "continuous");
    refused(
        table(|row| ["a", "b"][row % 2].into()),
        &["data.action_low=[0]", "data.action_high=[1]"],
        &["data.action_low", "holds text"],
    );
}

#[test]
fn times_that_are_bad_or_pass_midnight_keep_rewards_with_their_decisions() {
    let table = "run,t,x,action,reward\n1,0,1,0,1\n1,1,2,1,2\n1,?,3,0,4\n1,3,4,1,8\n1,4,5,0,16\n";
    let log = clean(table, &["data.bad_cells=drop", "data.reward_delay=1", "data.endings=real"]);
    assert_eq!((log.returns, log.terminated), (vec![2.0, 16.0], 1));
    let night = "clock,x,action,reward\n23:00,1,0,1\n00:00,2,1,2\n01:00,3,0,4\n";
    let log =
        clean(night, &["data.time=clock", "data.rows=process", "data.reward_delay=2", "data.endings=real"]);
    assert_eq!((log.returns, log.terminated), (vec![4.0], 1));
}

#[test]
fn an_export_is_told_from_a_table_and_its_doubtful_readings_are_named() {
    let readings = |more: &dyn Fn(usize) -> String| {
        (0..4)
            .map(|at| format!("temp,{at},{at},192\nsp,{at},1,192\nyield,{at},2,192\n{}", more(at)))
            .collect::<String>()
    };
    let export = |more: &dyn Fn(usize) -> String| format!("tag,time,value,quality\n{}", readings(more));
    refused(export(&|at| format!("temp,{at},9,192\n")), &[], &["row 5", "second reading"]);
    refused(
        export(&|at| format!("flow,{at},0,{}\n", if at == 2 { 0 } else { 192 })),
        &[],
        &["column \"flow\": holds \"#BAD!\""],
    );
    let customers = "name,date,value,offer,profit,remark\nA,2024-01-01,5,x,1,\"Called.\nRed, blue, green, black, grey, or white\"\nB,2024-01-02,6,y,2,\n";
    assert_eq!(clean(customers, &[]).returns, [1.0, 2.0]);
}

#[test]
fn columns_that_would_spoil_a_verdict_get_a_warning() {
    let table = plant(8, 1);
    let with = |change: fn(usize, &str) -> Option<&'static str>| {
        changed(&table, ",", |row, name, cell| change(row, name).unwrap_or(cell).into())
    };
    says(
        &clean(with(|row, name| (row == 9 && name == "yield").then_some("-9999")), &[]),
        &["row 9, column \"yield\": -9,999 is far"],
    );
    says(
        &clean(with(|row, name| (name == "feed_sp").then_some(if row == 9 { "6" } else { "5" })), &[]),
        &["\"feed_sp\" is 5 in all but 1 step"],
    );
    let measured =
        only(&table, &["run", "pressure", "feed_sp", "feed_sp", "yield"]).replacen("feed_sp", "feed_pv", 1);
    says(&clean(measured, &[]), &["all but copy an action: \"feed_pv\""]);
}

#[test]
fn customers_with_fewer_rows_are_no_trend_and_a_dropped_row_settles_no_endings() {
    let mut random = Random::new(1, "customers");
    let rows = (0..400).flat_map(|customer| (0..if customer < 250 { 4 } else { 1 }).map(move |_| customer));
    let row = |(at, customer)| {
        format!(
            "{customer},{},1,{},{}\n",
            if at == 1 { "" } else { "7" },
            ["0%", "10%"][at % 2],
            10.0 + random.normal()
        )
    };
    let table =
        "run,x,premium_eligible,action,reward\n".to_owned() + &rows.enumerate().map(row).collect::<String>();
    let log = clean(&table, &["data.bad_cells=drop"]);
    says(&log, &["episodes differ in length, but none has an end flag"]);
    assert!(!log.warnings.concat().contains("over the log") && log.labels.actions[0].labels == ["0%", "10%"]);
    let upgraded = clean(table.replace("10%", "Premium upgrade"), &["data.bad_cells=drop"]);
    says(&upgraded, &["\"premium_eligible\" for \"Premium upgrade\""]);
}

#[test]
fn stated_flags_match_the_choice_in_their_names() {
    let mut random = Random::new(1, "shop");
    let row = |at: usize| {
        let (offer, profit) = (["Call", "Call back", "Letter", "None"][at % 4], random.normal());
        format!("{},{},1,1,{offer},{profit}\n", random.normal(), profit + 0.5 * random.normal())
    };
    let table = "age,Umsatz,Call erlaubt,opt_in_call_back,action,reward\n".to_owned()
        + &(0..200).map(row).collect::<String>();
    let log = clean(table, &["data.rows=independent", r#"data.allowed=["Call erlaubt","opt_in_call_back"]"#]);
    says(&log, &[r#""Call erlaubt" for "Call", "opt_in_call_back" for "Call back""#]);
}

#[test]
fn no_damage_to_a_file_makes_reading_panic() {
    let mut random = Random::new(1, "damage");
    for sample in samples() {
        assert!(sample.is_accepted(&mut random), "{}", sample.name);
        let accepted = (0..3000).filter(|_| sample.damaged(&mut random).is_accepted(&mut random)).count();
        assert!((1..2950).contains(&accepted), "{}: {accepted}", sample.name);
    }
}
