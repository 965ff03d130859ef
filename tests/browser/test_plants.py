"""From a historian's export to a controller within its limit, with nothing but the page."""

import random


def write_plant(path):
    """More flow pays and raises the pressure. Its set-point stands for six rows."""
    draw, flow, load, lines = random.Random(1), 10.0, 0.0, ["t,flow,load,pressure,action,reward"]
    for row in range(6000):
        if row % 6 == 0:
            set_point = round(draw.gauss(10, 1), 1)
        pressure, profit = 0.5 * flow + load + draw.gauss(0, 0.02), draw.gauss(flow, 0.3)
        lines.append(f"{row},{flow:.3f},{load:.3f},{pressure:.3f},{set_point},{profit:.3f}")
        flow, load = flow + 0.7 * (set_point - flow), 0.9 * load + draw.gauss(0, 0.1)
    path.write_text("\n".join(lines))
    return path


def test_an_engineer_gets_a_verdict_within_her_limit(visit, site, tmp_path):
    tab = visit(site)
    tab.pick(write_plant(tmp_path / "plant.csv"))
    tab.sees("one decision of 6 rows")
    tab.field("What is measured").select_option("pressure")
    tab.fill({"action/Highest": "13,5", "Its limit": "6,2"})
    tab.button("Add the limit").click()
    tab.sees("to 13.5")
    assert "is better" in tab.train(
        {"Method": "linear", "Updates": 500, "Other settings": "evaluation.models = 5"}
    )
    tab.sees("The policy would break")
    tab.sees("Back-test of the models")
    tab.go("Use")
    easy, hard = (tab.act({"flow": 10, "load": load, "pressure": 5 + load})[0] for load in [0, 2])
    assert easy > 10.5 and hard < easy - 0.3


def test_the_plant_example_is_better_within_its_limit(visit, site):
    tab = visit(site)
    tab.button("A plant").click()
    tab.page.get_by_role("link", name="Continue to training").click()
    tab.button("Train in this tab").click()
    assert "is better" in tab.verdict()
    tab.sees("EUR per week")
    tab.sees("moisture <= 9.5")
