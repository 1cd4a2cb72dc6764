"""Simulated documents: `python examples/lda/make_data.py` writes `data.csv`, with a row for each word of each."""

from pathlib import Path

import numpy as np

TOPICS = 5


def corpus(documents=1000, length=100, vocabulary=500, seed=1):
    """The columns, and each planted topic's usage of the words."""
    random = np.random.default_rng(seed)
    usage = random.dirichlet(np.full(vocabulary, 0.05), TOPICS)
    shares = random.dirichlet(np.full(TOPICS, 0.5), documents)
    words = np.concatenate([random.choice(vocabulary, length, p=each @ usage) for each in shares])
    return {"document": np.arange(documents).repeat(length), "word": words}, usage


if __name__ == "__main__":
    columns, _ = corpus(documents=80, length=50, vocabulary=100)
    table = np.column_stack(list(columns.values()))
    np.savetxt(Path(__file__).with_name("data.csv"), table, "%d", ",", header=",".join(columns), comments="")
