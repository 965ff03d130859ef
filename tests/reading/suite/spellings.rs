//! Cells as people type them, and rows that are no decisions.

use offbeat_reading_tests::summary::{clean, content, names, refused, says};
use offbeat_reading_tests::tables::{cells, changed, generated, plant};

fn shop() -> String {
    generated("customer,spend,member,town,offer,profit", 120, 1, |at, random| {
        let (spend, profit) = (1000 + random.below(9_000_000), random.uniform(-5.0, 40.0));
        let (member, town) = (random.below(2), ["Genève", "Straße"][random.below(2)]);
        format!("C{at},{spend}.5,{member},{town},{},{profit:.2}", ["none", "gift"][random.below(2)])
    })
}

fn grouped(number: &str, mark: &str) -> String {
    let (whole, fraction) = number.split_once('.').unwrap();
    let groups: Vec<_> =
        whole.as_bytes().rchunks(3).rev().map(|digits| str::from_utf8(digits).unwrap()).collect();
    format!("{}.{fraction}", groups.join(mark))
}

#[test]
fn units_marks_and_forms_of_one_label_change_nothing() {
    let (table, settings) = (shop(), &["data.rows=independent"]);
    let expected = content(&clean(&table, settings));
    let with = |column: &str, change: &dyn Fn(usize, &str) -> String| {
        let text = changed(
            &table,
            "\t",
            |row, name, cell| if name == column { change(row, cell) } else { cell.into() },
        );
        assert_eq!(content(&clean(&text, settings)), expected, "{}", text.lines().nth(1).unwrap());
    };
    for form in ["# EUR", "USD #", "#kg", "# m³/h", "R$ #", "# kr", "# °C"] {
        with("spend", &|_, cell| form.replace('#', cell));
    }
    for mark in [",", " ", "'", "’", "\u{a0}", "\u{202f}", "_"] {
        with("spend", &|_, cell| grouped(cell, mark));
    }
    with("member", &|row, cell| {
        [["0", "no", "N", "FALSE"], ["1", "Yes", "y", "true"]][usize::from(cell == "1")][row % 4].into()
    });
    with("town", &|row, cell| match row % 5 {
        0 => cell.to_uppercase(),
        1 => cell.replace('è', "e\u{300}"),
        2 => format!("{cell}."),
        _ => cell.into(),
    });
    assert_eq!(content(&clean(table.replacen('\n', "\n,-,,,,-\n", 1), settings)), expected);
    assert_eq!(content(&clean(table.replace(',', "   "), settings)), expected);
}

#[test]
fn a_cell_that_may_count_something_else_is_named() {
    for (odd, usual) in [("5%", "#"), ("5 USD", "# EUR"), ("5k", "#")] {
        let table = changed(&shop(), ",", |row, name, cell| match name {
            "spend" if row == 9 => odd.into(),
            "spend" => usual.replace('#', cell),
            _ => cell.into(),
        });
        refused(table, &[], &["row 9, column \"spend\"", odd, "one unit"]);
    }
}

#[test]
fn a_row_of_totals_is_known_by_its_arithmetic() {
    let (table, settings) = (shop(), &["data.rows=independent"]);
    let sum =
        |column: usize| cells(&table)[1..].iter().map(|row| row[column].parse::<f64>().unwrap()).sum::<f64>();
    let expected = content(&clean(&table, settings));
    for (label, rows) in [("Total (EUR)", 1.0), ("合計", 1.0), ("", 1.0), ("Durchschnitt", 120.0)] {
        let log = clean(format!("{table}{label},{:.2},,,,{:.2}\n", sum(1) / rows, sum(5) / rows), settings);
        assert_eq!(content(&log), expected, "{label}");
        says(&log, &["row 122: this row sums up others"]);
    }
    assert_eq!(clean(format!("{table}Total,5000.5,1,Straße,gift,7\n"), settings).steps, 121);
}

#[test]
fn one_episode_may_be_spelled_in_several_ways() {
    for (usual, other) in [("#", "#.0"), ("B00#", "b00#"), ("É#", "e\u{301}#")] {
        let table = changed(&plant(4, 1), ",", |row, name, cell| match name {
            "run" => [usual, other][row % 2].replace('#', &cell[1..]),
            _ => cell.into(),
        });
        assert_eq!(clean(table, &[]).returns, clean(plant(4, 1), &[]).returns, "{other}");
    }
}

#[test]
fn times_with_a_zone_put_the_newest_rows_last() {
    let table = plant(3, 1);
    let settings = &["data.reward_delay=1"];
    for form in ["# @ CET", "# @ +08:00", "#T@:00.000Z", "# @:00 UTC+1", "# @ Europe/Berlin"] {
        let text = changed(&table, ",", |_, name, cell| match name {
            "timestamp" => form.replace('#', &cell[..10]).replace('@', &cell[11..16]),
            _ => cell.into(),
        });
        let mut lines: Vec<_> = text.lines().collect();
        lines[1..].reverse();
        assert_eq!(clean(lines.join("\n"), settings).returns, clean(&table, settings).returns, "{form}");
    }
}

#[test]
fn the_columns_of_a_file_without_a_header_are_named_by_their_place() {
    let log = clean(
        "1,5.5,9,0.25,3\n0,6.5,9,0.75,4\n",
        &["data.action=['1']", "data.reward='2'", "data.obs=['4-5']"],
    );
    assert_eq!((names(&log), &log.returns), (vec!["column_4", "column_5"], &vec![5.5, 6.5]));
}
