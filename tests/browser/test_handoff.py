"""The page in front of a real `offbeat serve`."""

import os
import re
import shutil
import signal
from pathlib import Path
from urllib.parse import urlsplit

from browser import offbeat_serve, wait_until
from command import offbeat
from offers import campaign
from playwright.sync_api import expect

ENDLESS = {"Updates": 100_000_000}


def test_one_click_sends_the_log_and_brings_the_result_back(visit, server, cartpole, tmp_path):
    log = tmp_path / "logs é/50% [a]#?.json"
    log.parent.mkdir()
    shutil.copy(cartpole, log)
    tab = visit(server["url"])
    assert server["token"] not in tab.page.url
    tab.pick(log.parent, button="Choose a folder")
    assert tab.train({"Updates": 2000}, "Train natively") == "The policy is better than the logged behaviour"
    tab.sees("native, in runs/marwil-1")

    served, brought = Path(server["folder"]), tab.save_run(tmp_path / "brought")
    for file in brought.iterdir():
        assert (
            file.name == "job.toml"
            or file.read_bytes() == (served / "runs/marwil-1" / file.name).read_bytes()
        )
    # The job runs beside the user's own log, and names nothing of the server's.
    assert "uploads" not in (brought / "job.toml").read_text()
    offbeat("train", shutil.copy(brought / "job.toml", tmp_path), "--out", tmp_path / "direct")
    assert (brought / "policy.safetensors").read_bytes() == (
        tmp_path / "direct/policy.safetensors"
    ).read_bytes()

    # A second job on the same log does not send it again.
    tab.go("Data")
    tab.train({"Updates": 20, "Other settings": "evaluation.enabled = false"}, "Train natively")
    assert [file.name for file in (served / "runs/uploads").rglob("*.json")] == [log.name]

    # Unless it has been removed there. A file that has changed since it was chosen cannot be sent.
    shutil.rmtree(served / "runs/uploads")
    tab.go("Data")
    tab.train({}, "Train natively")
    shutil.rmtree(served / "runs/uploads")
    log.write_text("changed")
    tab.go("Train")
    tab.button("Train natively").click()
    tab.sees("has changed since it was chosen")


def test_jobs_queue_can_be_cancelled_and_go_on_when_the_tab_closes(visit, server, cartpole):
    shutil.copy(cartpole, Path(server["folder"]) / "there.json")
    tab = visit(server["url"])
    tab.page.get_by_label("Or a path under").fill("there.json")
    tab.button("Use this path").click()
    tab.plan(ENDLESS)
    expect(tab.button("Train in this tab")).to_be_hidden()
    tab.button("Train natively").dblclick()
    tab.unfold("Learning curves")
    expect(tab.page.get_by_role("img", name="Imitation error")).to_be_visible()
    tab.button("Train natively").press("Enter")
    tab.fill({"Updates": 500})
    tab.button("Train natively").click()
    tab.sees("1 job ahead of it")
    tab.page.close()

    # The address alone will do, since the browser has kept the token.
    later = visit(server["url"].split("#")[0], beside=tab)
    first = later.page.get_by_role("region", name="Run 1")
    expect(first).to_contain_text(re.compile(r"of 300,000,000 updates · [\d,.]+ a second"))
    first.get_by_role("button", name="Cancel").click()
    later.verdict()
    later.sees("500 updates on")
    later.page.reload()
    expect(later.page.get_by_role("checkbox")).to_have_count(1)
    assert not (Path(server["folder"]) / "runs/uploads").exists()


def test_the_servers_refusals_reach_the_page(visit, server, cartpole):
    (Path(server["folder"]) / "bad.json").write_text(
        '{"obs": [[1], [NaN]], "actions": [0, 1], "rewards": [1, 1]}'
    )
    tab = visit(server["url"])
    for path, said in [
        (str(cartpole), "the only folder that the server reads"),
        ("bad.json", "line 1, row 2"),
    ]:
        tab.page.get_by_label("Or a path under").fill(path)
        tab.button("Use this path").click()
        expect(tab.page.get_by_role("alert")).to_contain_text(said)


def test_a_table_on_the_server_has_the_questions_too(visit, server):
    log = campaign(Path(server["folder"]) / "logs/offers.csv")
    log.write_text(log.read_text().replace("offer", "sent", 1))
    tab = visit(server["url"])
    tab.page.get_by_label("Or a path under").fill("logs/offers.csv")
    tab.button("Use this path").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Give “The decision”")
    tab.field("The decision").select_option(label="sent")
    assert "is better" in tab.train({"Method": "tree"}, "Train natively")
    tab.sees("“Measure a trial” measures it")
    tab.go("Use")
    job = tab.download("Download the job", log.parent)
    assert offbeat("train", job, "--out", log.parent / "again")["algo"] == "tree"


def port_of(server):
    return urlsplit(server["url"]).port


def test_a_job_outlives_its_tab_and_its_server(visit, tmp_path):
    with offbeat_serve(tmp_path) as first:
        tab = visit(first["url"])
        tab.pick(campaign(tmp_path / "offers.csv"))
        tab.plan({"Method": "tree"})
        tab.page.route("**/api/jobs/*", lambda route: route.abort())
        tab.button("Train natively").click()
        tab.sees("The server does not answer")
        tab.page.close()
        wait_until(
            lambda: '"state":"done"' in "".join(map(Path.read_text, tmp_path.glob("runs/jobs/*.json")))
        )
    with offbeat_serve(tmp_path, port_of(first)) as second:
        assert "is better" in visit(second["url"], beside=tab).verdict()
        other_browser = visit(second["url"])
        other_browser.sees("offers.csvfinished, in runs/tree-1")
        other_browser.button("Open").click()
        assert "is better" in other_browser.verdict()


def test_ctrl_c_saves_a_job_and_the_next_server_resumes_it(visit, cartpole, tmp_path):
    with offbeat_serve(tmp_path) as first:
        tab = visit(first["url"])
        tab.pick(cartpole)
        tab.plan({**ENDLESS, "Other settings": "evaluation.enabled = false"})
        tab.button("Train natively").click()
        pace = tab.page.locator(".pace")
        expect(pace).to_contain_text("a second")
        done = int(pace.inner_text().split()[0].replace(",", ""))
        os.kill(first["pid"], signal.SIGINT)
        tab.sees("The server does not answer")
    with offbeat_serve(tmp_path, port_of(first)) as second:
        tab.sees("is from an earlier start")
        tab.page.goto(second["url"])
        tab.button("Resume the job").click()
        expect(pace).to_contain_text("updates")
        assert int(pace.inner_text().split()[0].replace(",", "")) >= done > 0
    assert [folder.name for folder in tmp_path.glob("runs/marwil*")] == ["marwil-1"]


def test_a_browser_with_a_wrong_token_host_or_origin_is_refused(visit, browsers, server, site, cartpole):
    address = server["url"].split("#")[0]
    tab = visit(f"{address}#token={'0' * 32}")
    tab.sees("the token is missing, or is from an earlier start")
    tab.pick(cartpole)
    tab.plan({})
    expect(tab.button("Train natively")).to_have_count(0)

    with browsers[0].new_page() as page:
        # Browsers take any name under localhost to be this machine.
        assert page.goto(address.replace("127.0.0.1", "other.localhost")).status == 403
        page.goto(f"{site}icon.svg")
        send = """([url, token]) => fetch(url, {method: "POST", headers: {Authorization: `Bearer ${token}`}})
            .then(() => "answered", () => "blocked")"""
        assert page.evaluate(send, [f"{address}api/jobs", server["token"]]) == "blocked"


def test_a_cancel_that_gets_no_answer_keeps_the_job_and_spares_another_tabs_result(visit, server, cartpole):
    first = visit(server["url"])
    first.pick(cartpole)
    first.plan({"Updates": 20, "Other settings": "evaluation.enabled = false"})
    first.page.route("**/api/jobs/*", lambda route: route.abort())
    first.button("Train natively").click()
    first.sees("The server does not answer")
    first.button("Cancel").click()
    first.sees("it may still be running the job")
    first.page.reload()
    first.sees("The server does not answer")

    second = visit(server["url"], beside=first)
    second.verdict()
    first.page.route(
        "**/api/jobs/*", lambda to: to.continue_() if to.request.method == "DELETE" else to.abort()
    )
    with first.page.expect_response(lambda answer: answer.request.method == "DELETE"):
        first.button("Cancel").click()
    first.go("Verdict")
    second.page.reload()
    expect(second.page.get_by_role("checkbox")).to_have_count(1)
