"""Small models whose unknowns are all finite, each with its log-joint in plain Python, and their enumeration."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import ppl


@dataclass(frozen=True)
class Network:
    source: str
    values: dict[str, list]  # for each unknown, the values of each of its elements
    weight: Callable[..., float]  # of the flat lists of elements, by name
    data: dict = field(default_factory=dict)

    def model(self):
        return ppl.parse(self.source).given(self.data)

    def enumerated(self):
        """Each unknown as (state, element), the states' probabilities, and the log of their total weight."""
        arrays = itertools.product(*(itertools.product(*elements) for elements in self.values.values()))
        states = [dict(zip(self.values, each, strict=True)) for each in arrays]
        weights = np.array([self.weight(**state) for state in states])
        columns = {name: np.array([state[name] for state in states]) for name in self.values}
        return columns, weights / weights.sum(), math.log(weights.sum())


def coin(value, p):
    return p if value else 1 - p


def ising(side, coupling=0.6):
    return f"""
    dim Row = {side}
    dim Column = {side}
    up[Row, Column] ~ Bernoulli(0.5)
    factor 1.5 * up[0, 0]
    for i in range({side}) {{
      for j in range({side}) {{
        if i > 0 {{ factor {coupling} * (up[i, j] == up[i - 1, j]) }}
        if j > 0 {{ factor {coupling} * (up[i, j] == up[i, j - 1]) }}
      }}
    }}
    """


def _ising_weight(up):
    grid = np.reshape(up, (3, 3))
    return 0.5**9 * math.exp(1.5 * up[0] + 0.6 * ((grid[1:] == grid[:-1]).sum() + (grid[:, 1:] == grid[:, :-1]).sum()))


BOOL, THREE = (0, 1), (0, 1, 2)
MOVE = [[0.7, 0.3, 0.0], [0.1, 0.6, 0.3], [0.3, 0.2, 0.5]]
SEEN = [0.1, 1.4, 2.2, 0.7, -0.3]
PARENT = [0, 0, 0, 1, 1, 2]
LEFT, RIGHT = [0, 1, 2, 3, 1], [1, 0, 2, 1, 2]

TREES = {
    "chain with a fixed start and an impossible move": Network(
        f"""
        data y: real[T] = {SEEN}
        data move = {MOVE}
        z[0] = 0
        for t in range(1, T) {{ z[t] ~ Categorical(move[z[t - 1]]) }}
        y ~ Normal(z, 1)
        """,
        {"z": [(0,), *[THREE] * 4]},
        lambda z: math.prod(MOVE[a][b] for a, b in itertools.pairwise(z)) * stats.norm.pdf(SEEN, z).prod(),
    ),
    "tree by an array of parents": Network(
        f"""
        data parent: int[N] = {PARENT}
        x[N] ~ Bernoulli(0.3)
        for n in range(1, N) {{ factor 1.2 * x[n] * x[parent[n]] }}
        """,
        {"x": [BOOL] * 6},
        lambda x: math.prod(coin(v, 0.3) for v in x) * math.exp(1.2 * sum(x[n] * x[PARENT[n]] for n in range(1, 6))),
    ),
    "edges that repeat, run backwards or join a node to itself": Network(
        f"""
        data left: int[E] = {LEFT}
        data right: int[E] = {RIGHT}
        dim X = 4
        x[X] ~ DiscreteUniform(1, 3)
        for e in E {{ factor 0.3 * x[left[e]] * (x[right[e]] - 2) }}
        """,
        {"x": [(1, 2, 3)] * 4},
        lambda x: math.exp(sum(0.3 * x[a] * (x[b] - 2) for a, b in zip(LEFT, RIGHT, strict=True))) / 81,
    ),
    "a cause of both a cause and its effect": Network(
        """
        data wet: bool = true
        rain ~ Bernoulli(0.2)
        if rain { hose ~ Bernoulli(0.1) } else { hose ~ Bernoulli(0.4) }
        leak ~ Bernoulli(0.1)
        wet ~ Bernoulli(0.05 + 0.5 * rain + 0.3 * hose + 0.1 * leak)
        """,
        {"rain": [BOOL], "hose": [BOOL], "leak": [BOOL]},
        lambda rain, hose, leak: (
            (coin(rain[0], 0.2) * coin(hose[0], 0.1 if rain[0] else 0.4) * coin(leak[0], 0.1))
            * (0.05 + 0.5 * rain[0] + 0.3 * hose[0] + 0.1 * leak[0])
        ),
    ),
    "a bound on a sum": Network(
        "dim X = 4\nx[X] ~ Bernoulli(0.3)\nobserve sum(x) >= 2",
        {"x": [BOOL] * 4},
        lambda x: math.prod(coin(v, 0.3) for v in x) * (sum(x) >= 2),
    ),
    "a ring that an observed element cuts": Network(
        """
        data x: bool[N]
        x ~ Bernoulli(0.4)
        for n in N { factor 0.9 * (x[n] == x[(n + 1) % N]) }
        """,
        {"x": [BOOL, (1,), BOOL, BOOL]},
        lambda x: math.prod(coin(x[n], 0.4) * math.exp(0.9 * (x[n] == x[(n + 1) % 4])) for n in range(4)),
        {"x": [math.nan, 1, math.nan, math.nan]},
    ),
    "a bound that is another unknown": Network(
        "data y: int = 1\nn ~ DiscreteUniform(0, 4)\nk ~ Binomial(n, 0.6)\ny ~ Binomial(k, 0.5)",
        {"n": [range(5)], "k": [range(5)]},
        lambda n, k: 0.2 * stats.binom.pmf(k[0], n[0], 0.6) * stats.binom.pmf(1, k[0], 0.5),
    ),
}
GRID = Network(ising(3), {"up": [BOOL] * 9}, _ising_weight)
POINTER = Network(
    "data y: real = 1.2\ndim X = 3\nx[X] ~ Bernoulli(0.3)\nk ~ Categorical([0.2, 0.3, 0.5])\ny ~ Normal(x[k], 0.5)",
    {"x": [BOOL] * 3, "k": [THREE]},
    lambda x, k: math.prod(coin(v, 0.3) for v in x) * [0.2, 0.3, 0.5][k[0]] * stats.norm.pdf(1.2, x[k[0]], 0.5),
)
BRANCH = Network(
    """
    data y: real = 1.5
    on ~ Bernoulli(0.3)
    if on { k ~ DiscreteUniform(1, 3); y ~ Normal(k, 1) } else { y ~ Normal(0, 1) }
    """,
    {"on": [BOOL]},
    lambda on: 0.3 * stats.norm.pdf(1.5, [1, 2, 3]).mean() if on[0] else 0.7 * stats.norm.pdf(1.5),
)
