"""A campaign of any size for the benchmarks: ten inputs and three offers."""

import numpy as np
import pandas as pd


def campaign(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(rows, 9)).round(3), columns=[f"x{at}" for at in range(9)])
    frame["region"], frame["offer"] = (
        rng.choice(list("NSEW"), rows),
        rng.choice(["none", "mail", "call"], rows),
    )
    return frame.assign(profit=rng.normal(frame.x1 + (frame.offer == "mail") * np.sin(2 * frame.x0)).round(3))
