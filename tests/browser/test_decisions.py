"""From a rule of one's own to a measured trial, with nothing but the page."""

import csv
import random
import sqlite3

from offers import customers, with_profit, write
from playwright.sync_api import expect


def test_a_rule_of_ones_own_is_judged_without_training(visit, site, tmp_path):
    draw, tab = random.Random(1), visit(site)
    tab.pick(write(tmp_path / "log.csv", [with_profit(draw, row) for row in customers(draw, 3000)]))
    tab.go("Train")
    tab.unfold("Judge a policy of your own")
    tab.fill({"Your rule": "if(x1 > 0, 'post', 'none')"})
    tab.button("Judge it").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("post")
    tab.fill({"Your rule": "if(x1 > 0, 'mail', 'none')", "Against this rule": "'mail'"})
    tab.button("Judge it").click()
    tab.sees("The policy is better than the other policy")
    assert "The other policy" in tab.download("Download this report", tmp_path).read_text()


def test_a_budgeted_tree_goes_to_a_trial_and_to_sql(visit, site, tmp_path):
    draw, tab = random.Random(1), visit(site)
    tab.pick(write(tmp_path / "log.csv", [with_profit(draw, row) for row in customers(draw, 4000)]))
    tab.fill({"Budget": "(offer == 'mail') <= 0.3", "Gain by": "region", "The result counts": "EUR"})
    tab.fill({"Add the gain up over": "50000"})
    assert "is better" in tab.train({"Method": "tree"})
    for text in ["EUR per 50,000 decisions", "The policy in words", "<i>south</i>", "Confirm it in a trial"]:
        tab.sees(text)

    tab.go("Use")
    sql = tab.download("Export as SQL", tmp_path).read_text()
    query = f"SELECT {sql} FROM (SELECT ? AS x1, 'north' AS region)"
    assert [sqlite3.connect("").execute(query, [x]).fetchone() for x in [-1, 2]] == [("none",), ("mail",)]

    tab.unfold("Assign a trial")
    tab.fill({"Share for a trial": "0.5"})
    tab.pick(write(tmp_path / "new.csv", customers(draw, 2000)), button="Choose a table")
    advice = csv.DictReader(tab.download("Download the advice", tmp_path).read_text().splitlines())
    tab.unfold("Measure a trial")
    trial = [with_profit(draw, row, row["recommended_offer"]) for row in advice]
    tab.pick(write(tmp_path / "trial.csv", trial), button="Choose the trial's log")
    tab.sees("The policy is better than the control arm")
    tab.sees("The advice was followed in 100%")

    tab.unfold("Judge it on a later log")
    later = [with_profit(draw, row) for row in customers(draw, 2000, 1)]
    tab.pick(write(tmp_path / "later.csv", later), button="Choose a later log")
    tab.sees("The inputs have drifted")
