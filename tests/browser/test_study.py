"""A small study in the tab, and the same handed to the native program."""

import re

import pytest
from command import offbeat
from offers import campaign
from playwright.sync_api import expect

BETTER = "The policy is better than the logged behaviour"


def test_a_study_runs_in_the_tab_and_natively(visit, server, cartpole, tmp_path):
    tab = visit(server["url"])
    tab.pick(cartpole)
    tab.plan({"Updates": 900, "Other settings": "evaluation.models = 5"})
    tab.unfold("Search for better settings")
    tab.fill({"Settings to vary": '"params.lr" = { uniform = [2, 1] }'})
    tab.sees("lower end first")
    tab.button("Fill in a usual search").click()
    tab.fill({"Trials": 1000})
    tab.sees("the native program suits it better")
    tab.fill({"Trials": 3})
    for button in ["Tune in this tab", "Train natively"]:
        tab.go("Train")
        tab.button(button).click()
        tab.sees("of 3 trials")
        assert tab.verdict() == BETTER
        expect(tab.page.locator("table.leaders tbody tr")).to_have_count(3)
    tab.sees("native, in runs/study-1")
    assert offbeat("rollout", tab.save_run(tmp_path / "brought"), "--env", "cartpole")["mean_return"] > 100


@pytest.mark.parametrize("button", ["Tune in this tab", "Train natively"])
def test_a_study_shows_its_trials_and_a_cancelled_one_keeps_the_best(visit, server, cartpole, button):
    tab = visit(server["url"])
    tab.pick(cartpole)
    tab.train({"Updates": 300, "Other settings": "evaluation.models = 5"})
    tab.go("Train")
    tab.unfold("Search for better settings")
    tab.fill(
        {
            "Settings to vary": "model.hidden = { choice = [[8]] }\nseed = { integer = [0, 9999] }",
            "Trials": 5000,
        }
    )
    tab.button(button).click()
    tab.sees("Best so far: trial")
    expect(tab.page.locator(".pace")).to_contain_text(re.compile("of 5,000 trials · about .* left"))
    expect(tab.page.locator("table.trials")).to_contain_text("model.hidden = [8]")
    tab.button("Cancel the rest, and keep the best").click()
    tab.sees("The study was ended after")
    tab.sees("Leaderboard")

    for name in ["Run 1", "Run 2"]:
        tab.page.get_by_role("checkbox", name=name).check()
    sides = tab.page.locator("table.sides")
    expect(sides.get_by_role("row", name="Layer widths")).to_have_text("Layer widths[64, 64][8]")
    expect(sides.get_by_role("row", name=re.compile("params|search|Learning rate"))).to_have_count(0)


def test_no_study_is_offered_on_too_few_rows(visit, server, tmp_path):
    tab = visit(server["url"])
    tab.pick(campaign(tmp_path / "offers.csv", 20))
    tab.plan({})
    tab.unfold("Search for better settings")
    tab.button("Fill in a usual search").click()
    expect(tab.said_at("Settings to vary")).to_contain_text("A study needs 8 rows")
    expect(tab.button("Tune in this tab")).to_be_disabled()
    expect(tab.button("Train natively")).to_have_count(0)
