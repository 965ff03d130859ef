"""Every screen at a phone's width and a desktop's: by keyboard, and as axe judges it."""

import os
from pathlib import Path

import pytest
from offers import campaign, write

# What a keyboard cannot reach, what is cut off, and what axe finds serious.
AUDIT = """async () => {
    const shown = selector => [...document.querySelectorAll(selector)].filter(own => own.checkVisibility());
    const controls = shown("a, button, input:not([aria-hidden]), select, textarea, summary");
    const hides = own => own.scrollHeight > own.clientHeight + 1 && getComputedStyle(own).overflowY == "auto";
    const {violations} = await axe.run();
    return [
        ...controls.filter(own => own.tabIndex < 0 || own.getBoundingClientRect().right > innerWidth),
        ...shown("main :not(textarea)").filter(hides),
    ].map(own => own.outerHTML.slice(0, 200))
        .concat(document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : [])
        .concat(violations.filter(own => ["serious", "critical"].includes(own.impact))
            .map(own => `${own.id}: ${own.nodes[0].html} ${own.nodes[0].failureSummary}`));
}"""


@pytest.mark.parametrize(("width", "scheme"), [(375, "light"), (1280, "dark")])
def test_every_screen(visit, server, cartpole, tmp_path, width, scheme):
    tab = visit(server["url"], viewport={"width": width, "height": 800}, color_scheme=scheme)
    tab.page.evaluate(Path(os.environ["OFFBEAT_AXE"]).read_text())
    findings = {}

    def audit(name):
        tab.page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
        tab.page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        findings[name] = tab.page.evaluate(AUDIT)

    audit("first")
    for step in ["Train", "Verdict", "Use", "Data"]:
        tab.go(step)
        audit(f"empty {step}")
    tab.pick(
        write(tmp_path / "wide.csv", [{f"column {at}": at * row for at in range(13)} for row in range(30)])
    )
    tab.sees("do not say which holds")
    audit("questions")
    tab.button("A plant").click()
    tab.sees("plant-example.csv")
    tab.has_read()
    audit("plant")
    tab.button("A campaign").click()
    tab.sees("campaign-example.csv")
    tab.has_read()
    audit("campaign")
    tab.plan({"Method": ""})
    audit("plan")
    tab.button("Train in this tab").click()
    assert "is better" in tab.verdict()
    tab.drop(cartpole)
    tab.plan({"Updates": 100, "Other settings": "evaluation.models = 5"})
    tab.unfold("Search for better settings")
    tab.button("Fill in a usual search").click()
    tab.fill({"Trials": 5000})
    tab.button("Tune in this tab").click()
    tab.sees("Best so far")
    tab.button("Pause").click()
    audit("study")
    tab.button("Cancel the rest, and keep the best").click()
    tab.sees("Leaderboard")
    audit("study's verdict")
    for name in ["Run 1", "Run 2"]:
        tab.page.get_by_role("checkbox", name=name).check()
    tab.field("Run to show").select_option(index=1)
    tab.sees("Gain by segment")
    audit("verdict")
    tab.go("Use")
    tab.drop(campaign(tmp_path / "other.csv", 9))
    tab.page.get_by_role("alert").wait_for()
    audit("use")
    tab.page.evaluate("location.hash = 'watch'")
    tab.button("Start learning").click()
    tab.page.get_by_role("img", name="Return").wait_for()
    tab.button("Stop").click()
    audit("watch")
    assert {name: found for name, found in findings.items() if found} == {}
