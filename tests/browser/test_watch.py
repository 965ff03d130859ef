import re

import pytest
from command import offbeat
from playwright.sync_api import expect


def watch(visit, site, lesson):
    tab = visit(site)
    tab.page.get_by_role("link", name="Watch it learn").click()
    tab.page.get_by_label("What to learn").select_option(label=lesson)
    tab.button("Start learning").click()
    expect(tab.page.get_by_role("img", name="Return")).to_be_visible()
    return tab


@pytest.mark.parametrize(
    ("lesson", "env", "least"),
    [("Swing up a pendulum, with SAC", "pendulum", -250), ("Balance a pole, with PPO", "cartpole", 450)],
)
def test_a_policy_learns_live_and_the_command_takes_it(visit, site, tmp_path, lesson, env, least):
    tab = watch(visit, site, lesson)
    expect(tab.page.get_by_role("img", name="The policy so far")).to_be_visible()
    assert re.fullmatch("The policy earns .* per episode in the simulator", tab.verdict())
    policy = tab.download("Download the policy", tmp_path)
    assert offbeat("rollout", policy, "--env", env)["mean_return"] > least
    tab.page.goto(site)
    tab.pick(policy)
    tab.sees("trained in a simulator")


def test_a_run_can_be_stopped_and_ends_when_its_page_is_left(visit, site):
    tab = watch(visit, site, "Keep an inventory, with PPO")
    with tab.page.workers[0].expect_event("close"):
        tab.button("Stop").click()
    with tab.page.expect_worker() as started:
        tab.button("Start learning").click()
    with started.value.expect_event("close"):
        tab.go("Data")
    tab.sees("Drop a log here")
