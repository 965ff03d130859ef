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


def test_a_bad_file_gets_the_commands_finding_and_the_page_goes_on(visit, site, cartpole, tmp_path):
    tab = visit(site)
    for name, contents in BAD_FILES.items():
        (tmp_path / name).write_bytes(contents)
        command = [BINARY, "train", "--data", name]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert ran.returncode == 2 and name in ran.stderr
        tab.pick(tmp_path / name)
        alert = tab.page.get_by_role("alert")
        expect(alert).to_contain_text(ran.stderr.removeprefix("error: ").replace("`", "").split(". ")[0])
        expect(alert).not_to_contain_text("--")
        expect(tab.page.get_by_role("link", name="Continue to training")).to_have_count(0)
    tab.go("Use")
    tab.pick(tmp_path / "cut.json", button="Open a policy file")
    expect(tab.page.get_by_role("alert")).to_contain_text("cut.json: ")
    tab.button("Dismiss").click()

    tab.go("Data")
    tab.pick(cartpole)
    tab.plan({})
    for settings, said in [
        ({"Updates": "many"}, '"many" is no whole number'),
        ({"Updates": "2,000", "Learning rate": "1,500"}, "can be read in two ways"),
        ({"Learning rate": ".01", "Other settings": "params.bta = 2"}, "Did you mean beta?"),
        ({"Other settings": "steps = 5", "Updates": 50}, "Is given twice"),
        ({"Other settings": "data.train = other.json"}, "logs are chosen in the Data step"),
    ]:
        tab.fill(settings)
        expect(tab.said_at(list(settings)[-1])).to_contain_text(said)
        expect(tab.page.get_by_role("alert")).to_be_in_viewport()
        expect(tab.button("Train in this tab")).to_be_disabled()
    tab.fill({"Other settings": "", "Learning rate": "1e9"})
    tab.button("Train in this tab").click()
    assert tab.verdict() == "Training diverged, so the policy was not judged"
    expect(tab.page.get_by_role("link", name="Use this policy")).to_have_count(0)
    tab.go("Use")
    tab.sees("This run has no policy to use")
    expect(tab.button("Download the policy")).to_have_count(0)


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
        tab.drop(folder)
    tab.sees(f"Steps{offbeat('inspect', folder)['steps']:,}")
    tab.sees("from 152 files")
    tab.sees('were not read: "logs/notes.txt"')

    (tmp_path / "nothing").mkdir()
    tab.drop(tmp_path / "nothing")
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
    tab.unfold("A separate log")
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


def test_another_file_of_the_same_name_gets_no_settings_unasked(visit, site, tmp_path):
    log, obs = tmp_path / "log.json", {"flow, m3/h": 1, "temp": 2}
    log.write_text(
        "".join(json.dumps({"obs": obs, "actions": [own], "rewards": 1}) + "\n" for own in [0.5, 1.5])
    )
    tab = visit(site)
    tab.pick(log)
    tab.unfold("A separate log")
    tab.fill({"Left out": '"flow, m3/h"', "actions/Lowest": "-7,5", "actions/Highest": "7"})
    tab.sees("actions are from -7.5 to 7")
    tab.plan({})
    tab.unfold("Search for better settings")
    tab.button("Fill in a usual search").click()

    tab.drop(log)
    tab.sees("actions are from 0.5 to 1.5")
    tab.go("Train")
    expect(tab.button("Train in this tab")).to_be_enabled()
    tab.go("Data")
    tab.button("Use those settings here").click()
    tab.sees("actions are from -7.5 to 7")
    expect(tab.page.get_by_role("img", name="steps by flow")).to_have_count(0)
