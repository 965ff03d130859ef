"""From a spreadsheet to advice, with nothing but the page."""

import csv
import random
import subprocess
import tomllib

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from command import BINARY, offbeat
from offers import campaign
from playwright.sync_api import expect

BEST = {"Gold": "Gutschein", "Silber": "<b>Versand</b>", "Grün": "keins"}


def write_offers(path):
    """As a German Excel saves it, with names that say nothing to the guess, and some blanks."""
    draw, lines = random.Random(1), ["Kunde;Datum;Segment;Alter;Gutschein ok;Angebot;Gekauft;Gewinn"]
    for row in range(6000):
        segment, allowed = draw.choice(list(BEST)), draw.random() < 0.8
        offer = draw.choice([offer for offer in BEST.values() if allowed or offer != "Gutschein"])
        bought = draw.random() < (0.8 if offer == BEST[segment] else 0.3)
        profit = f"{bought * draw.uniform(1100, 1300):,.2f}".translate(str.maketrans(",.", ".,"))
        date, age = (
            f"{draw.randint(1, 28)}.{draw.randint(1, 12)}.2024",
            draw.randint(18, 80) if row % 50 else "",
        )
        yes = {True: "ja", False: "nein"}
        lines.append(
            f"K{draw.randrange(3000)};{date};{segment};{age};{yes[allowed]};{offer};{yes[bought]};{profit}"
        )
    path.write_text("\r\n".join(lines), encoding="cp1252")
    return path


def test_an_analyst_gets_a_verdict_and_next_months_offers(visit, site, tmp_path):
    tab = visit(site)
    tab.pick(write_offers(tmp_path / "offers.csv"))
    alert = tab.page.get_by_role("alert")
    expect(alert).to_contain_text("Give “The decision” and “The result”")
    tab.field("The decision").select_option(label="Angebot")
    expect(alert).to_contain_text("Give “The result”.")
    tab.field("The result").select_option(label="Gewinn")
    tab.sees('column "Alter": is blank')
    expect(
        tab.page.get_by_role("checkbox", name="Gekauft looks recorded after the decision")
    ).not_to_be_checked()
    for name, guess in [("Kunde", "Left out"), ("Gekauft", "Left out"), ("Datum", "Time")]:
        expect(tab.field(f"Role of {name}").locator("option:checked")).to_have_text(guess)
    for name, labels in [("Angebot", BEST.values()), ("Segment", BEST)]:
        for label in labels:
            expect(tab.page.get_by_role("img", name=f"decisions by {name}")).to_contain_text(label)
    tab.role("Kunde", "Joins rows into an episode")
    tab.sees("episodes differ in length")
    tab.role("Kunde", "Left out")
    tab.fill({"How the rows relate": "independent"})
    tab.role("Gutschein ok", "Allows a choice")
    tab.sees('"Gutschein ok" for "Gutschein"')
    assert "better" in tab.train({"Updates": 2000, "Other settings": "evaluation.models = 5"})

    run = tab.save_run(tmp_path)
    tab.fill({"Segment": 2})
    expect(tab.page.locator("output b")).to_have_text("<b>Versand</b>")
    expect(tab.page.get_by_role("img", name="Angebot by Alter")).to_contain_text("Gutschein")
    new = tmp_path / "new.csv"
    new.write_text("Kunde;Segment;Alter;Gutschein ok\n=K1;Gold;40;ja\nK2;Gold;40;nein\nK3;Silber;;ja\n")
    tab.pick(new, button="Choose a table")
    tab.sees("Recommended an action for 3 of 3 rows")
    advice = tab.download("Download the advice", tmp_path)
    rows = list(csv.DictReader(advice.read_text().splitlines(), delimiter=";"))
    offers = [row["recommended_Angebot"] for row in rows]
    assert offers[::2] == ["Gutschein", "<b>Versand</b>"] and offers[1] != "Gutschein"
    assert rows[0]["Kunde"] == "'=K1" and rows[2]["note"] == ""
    command = [BINARY, "act", run, "--data", new]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == advice.read_text()
    assert (
        offbeat("train", run / "job.toml", "--steps", 1, "--no-evaluate", "--out", tmp_path / "again")[
            "steps"
        ]
        == 1
    )


def test_the_order_of_edits_does_not_matter(visit, site, tmp_path):
    log, jobs = write_offers(tmp_path / "offers.csv"), []
    edits = [("Alter", "Known before, as a category"), ("Angebot", "The decision"), ("Gewinn", "The result")]
    for order in [edits, edits[::-1]]:
        tab = visit(site)
        tab.pick(log)
        for edit in order:
            tab.role(*edit)
        tab.has_read()
        expect(tab.page.get_by_role("checkbox", name="Gekauft")).not_to_be_checked()
        tab.go("Train")
        tab.unfold("Or use the native program")
        jobs.append(tab.download("Download job.toml", tmp_path).read_text())
    assert jobs[0] == jobs[1]
    tab.go("Data")
    tab.page.get_by_role("checkbox", name="Gekauft").check()
    tab.sees('These inputs look recorded after the decision: "Gekauft"')


def test_a_cost_is_made_small_and_the_first_click_after_typing_counts(visit, site, tmp_path):
    tab = visit(site)
    tab.pick(campaign(tmp_path / "offers.csv"))
    tab.fill({"Better is": "lower"})
    tab.has_read()
    tab.field("The result counts").press_sequentially("EUR")
    onward = tab.page.get_by_role("link", name="Continue to training").bounding_box()
    tab.page.mouse.click(onward["x"] + 9, onward["y"] + 9, delay=150)
    tab.unfold("Or use the native program")
    data = tomllib.loads(tab.download("Download job.toml", tmp_path).read_text())["data"]
    assert (data["cost"], data["unit"]) == ("profit", "EUR")


def test_one_click_says_whether_a_column_was_known_before(visit, site, tmp_path):
    draw, lines = random.Random(1), ["age,items,offer,profit"]
    for _ in range(4000):
        # The offer does nothing. It adds to the items, which go with the profit too.
        offer, mood = draw.randrange(2), draw.gauss(0, 1)
        items, profit = 3 + 1.5 * offer + mood, draw.gauss(10 + 2 * mood, 2)
        lines.append(f"{draw.randint(18, 80)},{items:.1f},{['none', 'gift'][offer]},{profit:.2f}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    tab = visit(site)
    tab.pick(tmp_path / "log.csv")
    tab.train({"Method": "iql", "Updates": 1500, "Other settings": "evaluation.models = 5"})
    tab.sees('Was "items" known before each decision?')
    tab.button("No, it was recorded afterwards").click()
    expect(tab.page.locator(".verdict h1")).to_contain_text("no clear difference", ignore_case=True)


def test_the_page_reads_the_binary_formats(visit, site, tmp_path):
    def arrays(rows):
        values = np.arange(rows)
        return {
            "observations": values / 7,
            "actions": values % 2,
            "rewards": values % 3,
            "timeouts": values % 10 == 9,
        }

    pq.write_table(pa.table(arrays(110)), tmp_path / "110.parquet", compression="zstd")
    pyarrow.feather.write_feather(pa.table(arrays(120)), tmp_path / "120.arrow")
    np.savez_compressed(tmp_path / "130.npz", **arrays(130))
    with h5py.File(tmp_path / "140.h5", "w") as file:
        for name, values in arrays(140).items():
            file.create_dataset(name, data=values, compression="gzip")
    book = openpyxl.Workbook()
    for row in [list(arrays(1)), *zip(*(values.tolist() for values in arrays(150).values()), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "150.xlsx")
    tab = visit(site)
    for path in sorted(tmp_path.iterdir()):
        tab.pick(path)
        tab.sees(f"0 ended, {int(path.stem) // 10} cut off")
