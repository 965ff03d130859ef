"""A small study in the tab, and the same handed to the native program."""

from command import offbeat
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


def test_a_log_that_can_judge_no_trial_says_why(visit, server, pendulum):
    tab = visit(server["url"])
    tab.pick(pendulum)
    tab.plan({})
    tab.unfold("Search for better settings")
    tab.button("Fill in a usual search").click()
    for button in ["Tune in this tab", "Train natively"]:
        tab.button(button).click()
        tab.sees("The study has no winner. A study needs 8 episodes")
        tab.button("Dismiss").click()
