"""How well `abc` fits two tasks of sbibm (Lueckmann, Boelts, Greenberg, Gonçalves and Macke 2021).

A classifier tries to tell its draws from exact ones: an accuracy of 0.5 is ideal, and 1 is the worst.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import ppl
from ppl.arrays import Floats

TWO_MOONS = """
dim Parameter = 2
data x: real[2]

simulator crescent(theta) {
  angle ~ Uniform(-pi / 2, pi / 2)
  radius ~ Normal(0.1, 0.01)
  return [
    radius * cos(angle) + 0.25 - abs(theta[0] + theta[1]) / sqrt(2),
    radius * sin(angle) + (theta[1] - theta[0]) / sqrt(2),
  ]
}

theta[Parameter] ~ Uniform(-1, 1)
x ~ crescent(theta)
"""
SLCP = """
dim Parameter = 5
dim Point = 4
data x: real[Point, 2]

simulator point(theta) {
  first ~ Normal(0, 1)
  second ~ Normal(0, 1)
  rho = tanh(theta[4])
  return [
    theta[0] + theta[2] ** 2 * first,
    theta[1] + theta[3] ** 2 * (rho * first + sqrt(1 - rho ** 2) * second),
  ]
}

theta[Parameter] ~ Uniform(-3, 3)
x[Point] ~ point(theta)
"""
OBSERVATIONS, FOLDS, BATCH = 10, 5, 100_000


def two_moons_candidates(x: Floats, generator: np.random.Generator) -> Floats:
    """Draw the noise and solve for the parameters, on either side of the fold. The Jacobian is constant."""
    angle, radius = generator.uniform(-np.pi / 2, np.pi / 2, BATCH), generator.normal(0.1, 0.01, BATCH)
    across, along = radius * np.cos(angle) + 0.25 - x[0], x[1] - radius * np.sin(angle)
    signed = across * generator.choice([-1, 1], BATCH)
    return np.column_stack([signed - along, signed + along])[across > 0] / np.sqrt(2)


def slcp_candidates(x: Floats, generator: np.random.Generator) -> Floats:
    """Under a flat prior the covariance has an inverse Wishart density times (1 - ρ²)^¼, and the mean is normal."""
    deviations = x - x.mean(axis=0)
    covariances = stats.invwishart(len(x) - 1.5, deviations.T @ deviations).rvs(BATCH, generator)
    sds = np.sqrt(np.einsum("nii->ni", covariances))
    rho = covariances[:, 0, 1] / sds.prod(axis=1)
    first, second = generator.standard_normal((2, BATCH))
    noise = np.column_stack([first, rho * first + np.sqrt(np.maximum(1 - rho**2, 0)) * second])
    means = x.mean(axis=0) + sds * noise / np.sqrt(len(x))
    kept = generator.random(BATCH) ** 4 < 1 - rho**2
    roots = np.sqrt(sds) * generator.choice([-1, 1], sds.shape)
    return np.column_stack([means[kept], roots[kept], np.arctanh(rho[kept])])


@dataclass(frozen=True)
class Task:
    source: str
    bound: float  # of the uniform prior
    candidates: Callable[[Floats, np.random.Generator], Floats]  # exact draws under an unbounded flat prior

    def observations(self) -> Floats:
        return np.asarray(ppl.parse(self.source).given().simulate(OBSERVATIONS, seed=1)["x"])

    def reference(self, x: Floats, count: int, generator: np.random.Generator) -> Floats:
        found: list[Floats] = []
        while sum(map(len, found)) < count:
            candidates = self.candidates(x, generator)
            found.append(candidates[np.abs(candidates).max(axis=1) < self.bound])
        return np.concatenate(found)[:count]


TASKS = {"two-moons": Task(TWO_MOONS, 1, two_moons_candidates), "slcp": Task(SLCP, 3, slcp_candidates)}


def particles(task: Task, x: Floats, count: int, simulations: int) -> tuple[Floats, Floats, list[bool]]:
    """So many distinct draws from independent fits, their weights, and whether each fit reported a problem.

    Resampling would repeat draws, which a classifier learns by heart.
    """
    model, draws, weights, flagged = ppl.parse(task.source).given({"x": x}), [], [], []
    while sum(map(len, draws)) < count:
        fit = model.fit("abc", seed=len(draws) + 1, simulations=simulations)
        draws.append(fit.posterior.draws["theta"][0])
        weights.append(fit.posterior.weights * len(draws[-1]))
        flagged.append(bool(fit.problems))
    return np.concatenate(draws)[:count], np.concatenate(weights)[:count], flagged


def accuracy(reference: Floats, draws: Floats, weights: Floats, folds: int = FOLDS) -> float:
    """The classifier two-sample test, as the mean over the first `folds` of five."""
    from sklearn.model_selection import StratifiedKFold
    from sklearn.neural_network import MLPClassifier

    points = ((np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0)).astype(np.float32)
    is_ours = np.arange(len(points)) >= len(reference)
    weights = np.concatenate([np.ones(len(reference)), weights * len(reference) / weights.sum()]).astype(np.float32)
    scores = []
    for train, test in list(StratifiedKFold(FOLDS, shuffle=True, random_state=1).split(points, is_ours))[:folds]:
        classifier = MLPClassifier((10 * points.shape[1],) * 2, max_iter=10_000, random_state=1)
        classifier.fit(points[train], is_ours[train], sample_weight=weights[train])
        scores.append(classifier.score(points[test], is_ours[test], sample_weight=weights[test]))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--simulations", type=int, default=100_000, help="the budget of each fit")
    parser.add_argument("--draws", type=int, default=10_000, help="on each side of the test")
    parser.add_argument("--folds", type=int, default=FOLDS, choices=range(1, FOLDS + 1), help="how many are scored")
    options = parser.parse_args()
    task, generator, scores = TASKS[options.task], np.random.default_rng(1), []
    for number, x in enumerate(task.observations(), 1):
        draws, weights, flagged = particles(task, x, options.draws, options.simulations)
        scores.append(accuracy(task.reference(x, options.draws, generator), draws, weights, options.folds))
        size = weights.sum() ** 2 / np.square(weights).sum()
        print(
            f"observation {number}: accuracy {scores[-1]:.3f}, effective size {size:,.0f}, "
            f"problems in {sum(flagged)} of {len(flagged)} fits",
            flush=True,
        )
    print(f"{options.task}: mean accuracy {np.mean(scores):.3f}, standard error {stats.sem(scores):.3f}")


if __name__ == "__main__":
    main()
