"""Files of every kind, good and bad."""

import gzip
import json
import subprocess
import zipfile

import pytest
from command import BINARY, offbeat
from playwright.sync_api import expect

BAD_FILES = {
    "empty.json": b"",
    "cut.json": b'{"obs": [[1], [2]], "actions": [0, 1], "rewards": [1, 1]}\n{"obs": [[1',
    "cell.json": b'{"obs": [[1], [NaN]], "actions": [0, 1], "rewards": [1, 1]}\n',
    "table.parquet": b"PAR1\x15 and so on",
    "cut.json.gz": gzip.compress(b'{"obs": [1], "actions": 0, "rewards": 1}\n' * 99)[:-12],
    "broken.zip": b"PK\x03\x04 and no more",
}


def drop(tab, *paths):
    """A drop from outside the browser, which is the only kind that can carry a folder."""
    session = tab.page.context.new_cdp_session(tab.page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ["dragEnter", "dragOver", "drop"]:
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def test_a_bad_file_gets_the_commands_own_message_and_the_page_goes_on(visit, site, cartpole, tmp_path):
    tab = visit(site)
    for name, contents in BAD_FILES.items():
        (tmp_path / name).write_bytes(contents)
        command = [BINARY, "train", "--data", name]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert ran.returncode == 2 and name in ran.stderr
        tab.pick(tmp_path / name)
        expect(tab.page.get_by_role("alert")).to_have_text(
            ran.stderr.removeprefix("error: ").replace("`", "")
        )
        expect(tab.page.get_by_role("link", name="Continue to training")).to_have_count(0)
    tab.go("Use")
    tab.pick(tmp_path / "cut.json", button="Open a policy file")
    expect(tab.page.get_by_role("alert")).to_contain_text("cut.json: ")
    tab.button("Dismiss").click()

    tab.go("Data")
    tab.pick(cartpole)
    tab.plan({})
    for settings, said in [
        ({"Updates": "many"}, 'setting steps: found string "many"'),
        ({"Updates": "2,000"}, "Write a plain number"),
        ({"Updates": 50, "Other settings": "steps = 5"}, "setting steps: is given twice"),
        ({"Updates": 50, "Other settings": "params.bta = 2"}, "Did you mean beta?"),
        ({"Other settings": "data.train = other.json"}, "logs are chosen in the Data step"),
    ]:
        tab.fill(settings)
        expect(tab.page.get_by_role("alert")).to_contain_text(said)
        expect(tab.button("Train in this tab")).to_be_disabled()
    tab.fill({"Other settings": "params.lr = 1e9"})
    tab.button("Train in this tab").click()
    assert tab.verdict() == "Training diverged, so the policy was not judged"


@pytest.mark.parametrize("how", ["picked", "dropped"])
def test_a_folder_with_archives_is_read_as_the_command_reads_it(visit, site, cartpole, tmp_path, how):
    lines, folder = cartpole.read_bytes().splitlines(keepends=True), tmp_path / "logs"
    (folder / "deeper").mkdir(parents=True)
    # More files than a browser lists at once.
    for index, line in enumerate(lines[:150]):
        (folder / f"part-{index}.json").write_bytes(line)
    (folder / "deeper/packed.json.gz").write_bytes(gzip.compress(b"".join(lines[150:170])))
    with zipfile.ZipFile(folder / "rest.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rest.json", b"".join(lines[170:]))
    (folder / "notes.txt").write_text("no log")
    tab = visit(site)
    if how == "picked":
        tab.pick(folder, button="Choose a folder")
    else:
        drop(tab, folder)
    tab.sees(f"Steps{offbeat('inspect', folder)['steps']:,}")
    tab.sees("from 152 files")
    tab.sees('were not read: "logs/notes.txt"')

    (tmp_path / "nothing").mkdir()
    drop(tab, tmp_path / "nothing")
    tab.sees("nothing: the folder holds no log")


def test_names_of_files_and_columns_stay_text(visit, site, tmp_path):
    name = '"><img src=x onerror=alert(1)>'
    log = tmp_path / f"{name}.json"
    steps = [{"obs": {name: step}, "actions": step % 2, "rewards": step} for step in range(9)]
    log.write_text("".join(json.dumps(step) + "\n" for step in steps))
    tab = visit(site)

    def assert_text():
        tab.sees(name)
        assert tab.page.locator("main img").count() == 0

    tab.pick(log)
    tab.sees("Columns, as logged")
    assert_text()
    tab.plan({"Updates": 20})
    assert_text()
    tab.button("Train in this tab").click()
    tab.verdict()
    assert_text()
    tab.go("Use")
    assert_text()


def test_a_log_too_large_for_the_tab_is_offered_to_the_native_program(visit, site, cartpole, tmp_path):
    # The page keeps to an eighth of the machine's memory, which here makes 2 MB.
    small = "Object.defineProperty(navigator, 'deviceMemory', {value: 0.016})"
    tab = visit(site, prepare=lambda page: page.add_init_script(small))
    large = tmp_path / "large.json"
    large.write_bytes(cartpole.read_bytes() * 30)
    tab.pick(large)
    tab.sees("and this tab keeps to 2 MB")
    tab.page.get_by_role("link", name="Hand it to the native program").click()
    expect(tab.button("Download job.toml")).to_be_visible()
    expect(tab.button("Train in this tab")).to_be_hidden()

    tab.go("Data")
    tab.pick(cartpole)
    tab.plan({"Layer widths": "512, 512"})
    tab.sees("This job needs about")
    expect(tab.button("Train in this tab")).to_be_hidden()


def test_an_evaluation_folder_without_a_log_leaves_the_log_usable(visit, site, cartpole, tmp_path):
    (tmp_path / "notes.txt").write_text("no log")
    tab = visit(site)
    tab.pick(cartpole)
    tab.unfold("Action limits")
    tab.pick(tmp_path, button="Choose an evaluation folder")
    expect(tab.page.get_by_role("alert")).to_contain_text("the folder holds no log")
    expect(tab.page.get_by_role("link", name="Continue to training")).to_be_visible()


def test_an_input_with_a_narrow_range_starts_inside_it(visit, site, tmp_path):
    steps = [{"obs": {"level": 47.3761 + step / 1e4}, "actions": step % 2, "rewards": 1} for step in range(9)]
    (tmp_path / "log.json").write_text("".join(json.dumps(step) + "\n" for step in steps))
    tab = visit(site)
    tab.pick(tmp_path / "log.json")
    tab.train({"Updates": 5})
    tab.go("Use")
    tab.sees("Logged: 47.376")
    assert float(tab.page.get_by_label("level", exact=True).input_value()) == pytest.approx(47.3765, abs=1e-5)


def test_a_corrected_file_keeps_its_settings_and_another_log_does_not(visit, site, pendulum, tmp_path):
    log, obs = tmp_path / "log.json", {"flow, m3/h": 1, "temp": 2}
    log.write_text(json.dumps({"obs": obs, "actions": [0.5], "rewards": 1}))
    tab = visit(site)
    tab.pick(log)
    tab.unfold("Action limits")
    tab.fill({"Leave out these inputs": '"flow, m3/h"', "Lowest actions": "-7", "Highest actions": "7"})
    tab.pick(log)
    tab.sees("actions are from -7 to 7")
    expect(tab.page.get_by_role("img", name="steps by flow")).to_have_count(0)
    tab.pick(pendulum)
    tab.sees("actions are from -2 to 2")
