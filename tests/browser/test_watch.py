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
    tab.go("Data")
    tab.page.reload()
    tab.go("Use")
    tab.sees(f"Run 1: {lesson}")
    tab.sees("trained in a simulator")
    assert tab.download("Download the policy", tmp_path / "kept").read_bytes() == policy.read_bytes()


def test_a_run_goes_on_when_its_page_is_left_and_keeps_its_policy_when_it_is_stopped(visit, site):
    tab = watch(visit, site, "Swing up a pendulum, with PPO")
    tab.go("Data")
    tab.page.get_by_role("link", name="Watch it learn").click()
    with tab.page.workers[0].expect_event("close"):
        tab.button("Stop").click()
    tab.go("Use")
    tab.sees("with PPO, stopped")
