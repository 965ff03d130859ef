"""From a log to a verdict and a policy, on a static host."""

import re
import shutil
import tomllib

import pytest
from browser import BUILT_PAGE
from command import ROOT, act, offbeat, read_lines
from playwright.sync_api import expect
from public import CARTPOLE as PUBLIC_CARTPOLE

UNJUDGED = {"Updates": 300, "Other settings": "evaluation.enabled = false"}


def test_a_log_becomes_a_verdict_and_files_that_the_command_takes(visit, site, cartpole, tmp_path):
    fetched = []
    tab = visit(site, prepare=lambda page: page.context.on("request", lambda sent: fetched.append(sent.url)))
    assert not any("worker" in url for url in fetched)
    tab.pick(cartpole)
    facts = offbeat("inspect", cartpole)
    tab.sees(f"Steps{facts['steps']:,}")
    expect(tab.page.get_by_role("img", name=re.compile("^steps by"))).to_have_count(4 + 2)

    assert tab.train({"Updates": 2000}) == "The policy is better than the logged behaviour"
    tab.sees("These are also in")
    shown = tab.page.locator("main h2").all_inner_texts()
    run = tab.save_run(tmp_path / "run")
    assert set(re.findall("<h2>(.*?)</h2>", (run / "report.html").read_text())) < set(shown)
    assert read_lines(run / "metrics.jsonl")[-1]["step"] == 2000
    assert offbeat("rollout", run, "--env", "cartpole")["mean_return"] > 3 * facts["mean_episode_return"]
    assert not any("webgpu" in url for url in fetched)

    # The job repeats the run beside its log: the same split, and the same batches.
    shutil.copy(cartpole, run)
    offbeat("train", run / "job.toml", "--out", tmp_path / "again")
    own, theirs = (read_lines(folder / "metrics.jsonl")[0] for folder in [run, tmp_path / "again"])
    assert own == pytest.approx(theirs, rel=1e-3)
    # So small a log is cross-fitted, and the command knows every episode that the page learned from.
    assert offbeat("evaluate", run, "--data", cartpole)["episodes"] == 0


def test_a_policy_file_acts_the_same_in_both_directions(visit, site, pendulum, tmp_path):
    observations = [[1, 0, 0], [-0.6, 0.8, 7.5], [0.3, -0.95, -2], [1e6, 0, -1e6]]

    def assert_same(policy):
        found = [tab.act({f"obs[{index}]": value for index, value in enumerate(obs)}) for obs in observations]
        assert len({action[0] for action in found}) == len(found)
        assert found == [pytest.approx(action, abs=1e-4) for action in act(policy, observations)]

    tab = visit(site)
    tab.pick(pendulum)
    tab.train(UNJUDGED)
    assert_same(tab.save_run(tmp_path / "page"))
    tab.sees("Outside the log")
    tab.sees("The policy was not judged when it was trained")
    expect(tab.page.get_by_role("img", name=re.compile("^action by"))).to_have_count(3)
    tab.fill({"obs[1]": "much"})
    tab.sees('"obs[1]" is not a finite number')

    settings = ["--algo", "marwil", "--steps", 200, "--seed", 5]
    offbeat("train", "--data", pendulum, *settings, "--out", tmp_path / "command")
    tab.pick(tmp_path / "command/policy.safetensors", button="Open a policy file")
    expect(tab.button("Download the report")).to_have_count(0)
    assert_same(tmp_path / "command")


@pytest.mark.skipif(not PUBLIC_CARTPOLE.exists(), reason="the public logs are not here")
def test_a_policy_from_the_public_cartpole_log_balances(visit, site, tmp_path):
    tab = visit(site)
    tab.pick(PUBLIC_CARTPOLE)
    tab.train({})
    score = offbeat("rollout", tab.save_run(tmp_path), "--env", "cartpole")["mean_return"]
    print(f"mean return {score}")
    assert score >= 190


@pytest.mark.parametrize("example", ["Balance a pole", "Swing up a pendulum"])
def test_an_example_gets_better_and_plays_beside_its_logger(visit, site, example):
    tab = visit(site)
    tab.button(example).click()
    assert tab.train({}) == "The policy is better than the logged behaviour"
    tab.sees("True gain: +")
    if "pole" in example:
        # Every step pays 1, and there are at most 200.
        text = tab.page.locator("main").text_content()
        [played] = re.findall(r"policy earned .*? to ([\d.]+)", text)
        estimated = tab.page.locator("table.methods td:nth-child(3)").all_text_contents()
        ends = [played, *re.findall(r"to ([\d.]+)", " ".join(estimated))]
        assert len(ends) > 2 and max(map(float, ends)) <= 200 and "Gain per step" not in text
    for name in ["The logged controller", "The learned policy"]:
        canvas = tab.page.get_by_role("img", name=name)
        assert canvas.evaluate("""async canvas => {
            const first = canvas.toDataURL();
            while (canvas.toDataURL() == first) await new Promise(requestAnimationFrame);
            return canvas.getContext("2d").getImageData(0, 0, 800, 400).data.some(value => value > 0);
        }""")


def test_training_shows_curves_and_can_be_paused_and_cancelled(visit, site, cartpole):
    tab = visit(site)
    tab.pick(cartpole)
    tab.plan({"Updates": 100_000_000})
    tab.sees("This job is large")
    tab.button("Train in this tab").click()
    pace = tab.page.locator(".pace")
    # A cross-fit trains a policy for each half, and one on all.
    expect(pace).to_have_text(re.compile(r"of 300,000,000 updates · [\d,.]+ a second · about .* left"))
    tab.button("Pause").click()
    tab.sees("Paused")
    # The worker's last report may still be on its way, so the count must merely come to rest.
    counts = [""]
    while counts[-1] != pace.inner_text():
        assert len(counts) < 10
        counts.append(pace.inner_text())
        tab.page.wait_for_timeout(1000)
    tab.unfold("Learning curves")
    strip = tab.page.get_by_role("img", name="Imitation error").locator(".probe").last
    expect(strip.get_by_text("validation:")).to_be_hidden()
    strip.locator("rect").hover()
    expect(strip.get_by_text("validation:")).to_be_visible()

    tab.button("Resume").click()
    expect(pace).to_contain_text("a second")
    with tab.page.workers[0].expect_event("close"):
        tab.button("Cancel").click()
    tab.fill(UNJUDGED)
    tab.button("Train in this tab").click()
    assert tab.verdict() == "The policy has not been judged"


def test_action_limits_and_a_separate_log_reach_the_job(visit, site, pendulum, tmp_path):
    lines = pendulum.read_text().splitlines(keepends=True)
    for folder, part in [("a", lines[:6]), ("b", lines[5:])]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "log.json").write_text("".join(part))
    tab = visit(site)
    tab.pick(tmp_path / "a/log.json")
    tab.has_read()
    tab.unfold("A separate log")
    tab.fill({"Amounts were logged": "true"})
    tab.sees("The log does not say what -1 and 1 stand for")
    tab.fill({"actions/Lowest": "0", "actions/Highest": "10"})
    tab.sees("In your units, actions are from 0 to 10")
    tab.pick(tmp_path / "b/log.json", button="Choose evaluation files")
    tab.sees("the evaluation log shares 1 episode")
    tab.sees("Data check: the evaluation log")

    tab.plan({"Updates": 7})
    tab.unfold("Or use the native program")
    tab.sees("offbeat train job.toml")
    job = tab.download("Download job.toml", tmp_path / "a")
    data = tomllib.loads(job.read_text())["data"]
    assert (data["action_low"], data["action_high"], data["normalized_actions"]) == ([0], [10], True)
    tab.download("Download evaluation-log.json", tmp_path / "a")
    outcome = offbeat("train", job, "--out", tmp_path / "run")
    assert (outcome["steps"], outcome["evaluation"]["episodes"]) == (7, 4)


def test_the_whole_flow_works_by_keyboard_at_phone_width(visit, site, cartpole):
    tab = visit(site, viewport={"width": 360, "height": 700}, color_scheme="dark")

    def press(target):
        expect(target).to_be_visible()
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360
        for _ in range(60):
            tab.page.keyboard.press("Tab")
            if target.evaluate("element => element == document.activeElement"):
                return tab.page.keyboard.press("Enter")
        pytest.fail("the Tab key does not reach it")

    with tab.page.expect_file_chooser() as chooser:
        press(tab.button("Choose files"))
    chooser.value.set_files(cartpole)
    press(tab.page.get_by_role("link", name="Continue to training"))
    tab.unfold("Settings")
    tab.fill({"Updates": 200, "Other settings": "evaluation.models = 5"})
    press(tab.button("Train in this tab"))
    press(tab.page.get_by_role("link", name="Use this policy"))
    with tab.page.expect_download() as download:
        press(tab.button("Download the policy"))
    assert download.value.suggested_filename == "policy.safetensors"


@pytest.mark.parametrize("folder", [ROOT, BUILT_PAGE], ids=["source", "built"])
def test_the_page_opened_from_disk_says_how_to_get_it(browsers, folder):
    with browsers[0].new_page() as page:
        page.goto((folder / "index.html").as_uri())
        expect(page.get_by_text("web/serve")).to_be_visible()


def test_the_number_of_cores_does_not_change_what_auto_finds(visit, site, pendulum, tmp_path):
    def run(cores):
        claim = f"Object.defineProperty(navigator, 'hardwareConcurrency', {{value: {cores}}})"
        workers = []
        tab = visit(
            site, prepare=lambda page: (page.add_init_script(claim), page.on("worker", workers.append))
        )
        tab.pick(pendulum)
        tab.train({"Method": "", "Updates": 200, "Other settings": "evaluation.models = 5"})
        tab.sees("Cross-fitted on all 10 episodes")
        tab.sees("Chosen: ")
        assert len(workers) == cores
        return (tab.save_run(tmp_path / str(cores)) / "report.html").read_text()

    assert run(1) == run(3)


def test_an_examples_settings_go_with_it_and_it_can_be_read_another_way(visit, site, cartpole):
    tab = visit(site)
    tab.button("Balance a pole").click()
    tab.unfold("A separate log")
    tab.fill({"Left out": "obs[0]"})
    tab.train({"Other settings": "evaluation.enabled = false"})
    tab.sees("2,000 updates on")
    expect(tab.page.get_by_role("img", name="The learned policy")).to_have_count(0)
    tab.go("Data")
    tab.pick(cartpole)
    tab.plan({})
    expect(tab.page.get_by_label("Updates", exact=True)).to_have_value("")
