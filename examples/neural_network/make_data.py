"""A simulated wave with a gap: `python examples/neural_network/make_data.py` writes `data.csv`."""

from pathlib import Path

import numpy as np

NOISE = 0.1


def wave(rows=100, seed=1):
    random = np.random.default_rng(seed)
    x = np.sort(random.uniform(0.5, 2, rows) * random.choice([-1, 1], rows))
    return {"x": x, "y": np.sin(2 * x) + random.normal(0, NOISE, rows)}


if __name__ == "__main__":
    table = np.column_stack(list(wave().values()))
    np.savetxt(Path(__file__).with_name("data.csv"), table, "%.3f", ",", header="x,y", comments="")
