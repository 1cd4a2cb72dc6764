"""The simulated data of the machine-learning examples: `python examples/simulate.py` writes each `data.csv` again."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

CENTRES = np.array([[-3.0, 0.0], [0.0, 3.0], [3.0, -1.0]])
COVARIANCES = np.array([[[1.0, 0.6], [0.6, 1.0]], [[0.5, 0.0], [0.0, 0.5]], [[1.0, -0.5], [-0.5, 0.6]]])
SHARES = np.array([0.5, 0.3, 0.2])
LOADINGS = np.array([[2.0, 0.0], [1.5, 0.5], [1.0, -1.0], [0.0, 1.5], [-1.0, 1.0], [0.5, 0.5]])
WEIGHTS = np.array([2.0, -1.0, 0.0])
WORDS = ["offer", "free", "meeting", "report", "dinner", "weekend"]
CHANCES = {
    "home": [0.05, 0.2, 0.1, 0.05, 0.6, 0.7],
    "spam": [0.7, 0.8, 0.05, 0.1, 0.05, 0.2],
    "work": [0.1, 0.1, 0.7, 0.6, 0.1, 0.1],
}


def columns(x):
    return {f"x{number}": column for number, column in enumerate(x.T, 1)}


def logistic(random, rows=300):
    x = random.normal(size=(rows, 3))
    return pd.DataFrame({**columns(x), "passed": random.random(rows) < expit(-0.5 + x @ WEIGHTS)})


def robust(random, rows=100):
    x = random.uniform(0, 10, rows)
    is_outlier = (x > 7) & (random.random(rows) < 0.3)
    return pd.DataFrame({"x": x, "y": 1 + 2 * x + random.normal(0, 0.5, rows) - 15 * is_outlier})


def naive_bayes(random, rows=200):
    folder = random.choice(list(CHANCES), rows, p=SHARES)
    has = random.random((rows, len(WORDS))) < [CHANCES[each] for each in folder]
    return pd.DataFrame(
        {"folder": folder, **{f"has_{word}": 1 * each for word, each in zip(WORDS, has.T, strict=True)}}
    )


def semi_supervised(random, rows=200, labelled=6):
    kind = np.arange(rows) % 3
    species = np.where(np.arange(rows) < labelled, np.array(["ash", "birch", "cedar"])[kind], None)
    return pd.DataFrame({"species": species, **columns(CENTRES[kind] + random.normal(size=(rows, 2)))})


def gaussian_mixture(random, rows=300):
    clusters = random.choice(3, rows, p=SHARES)
    x = np.array([random.multivariate_normal(CENTRES[k], COVARIANCES[k], method="cholesky") for k in clusters])
    return pd.DataFrame({**columns(x), "planted": clusters})


def experts(random, rows=200):
    x = random.uniform(-3, 3, rows)
    line = np.where(random.random(rows) < expit(3 * x), 2 - x, 1 + 2 * x)
    return pd.DataFrame({"x": x, "y": line + random.normal(0, 0.3, rows)})


def pca(random, rows=150):
    return pd.DataFrame(columns(random.normal(size=(rows, 2)) @ LOADINGS.T + random.normal(0, 0.5, (rows, 6))))


def factorisation(random, viewers=30, films=20, share=0.5):
    ratings = random.normal(size=(viewers, 3)) @ random.normal(size=(3, films)) + random.normal(
        0, 0.3, (viewers, films)
    )
    viewer, film = np.nonzero(random.random(ratings.shape) < share)
    return pd.DataFrame({"viewer": viewer + 1, "film": film + 1, "rating": ratings[viewer, film]})


def gp_regression(random, rows=60):
    x = np.sort(random.uniform(0, 10, rows))
    return pd.DataFrame({"x": x, "y": np.sin(x) + random.normal(0, 0.2, rows)})


def gp_classification(random, rows=60):
    x = np.sort(random.uniform(0, 10, rows))
    return pd.DataFrame({"x": x, "y": random.random(rows) < expit(3 * np.sin(x))})


EXAMPLES = (
    logistic,
    robust,
    naive_bayes,
    semi_supervised,
    gaussian_mixture,
    experts,
    pca,
    factorisation,
    gp_regression,
    gp_classification,
)

if __name__ == "__main__":
    for example in EXAMPLES:
        table = example(np.random.default_rng(1))
        table.round(3).to_csv(Path(__file__).parent / example.__name__ / "data.csv", index=False)
