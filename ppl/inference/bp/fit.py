"""Passes messages until they settle, and reports the marginals."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Error, InferenceError, OptionError
from ppl.inference.bp.graph import Batch, has_loops, simplified
from ppl.inference.bp.messages import Messages
from ppl.inference.protocols import Coordinate, Run
from ppl.results.posterior import Outcomes, Posterior

EXACTLY, CLOSELY = 1e-13, 1e-8  # how little the messages must change, on a forest and on a graph with loops
LOOPY_ROUNDS = 2000
BUDGET, ROUND_WORK = 1e9, 1e4  # in cells of tables, with each round counting for some more
DRAWS = 4000
MOST_SHIFT = 0.05  # of a probability, between two starts
APPROXIMATE = "The factor graph has loops, so the means and probabilities of the unknowns are approximate."


class FactorGraph(Protocol):
    """Its nodes are the elements of the unknowns, numbered from 0, and so are the states of each."""

    @property
    def counts(self) -> Ints:
        """Of each node's states."""

    def batches(self) -> Sequence[Batch]:
        """Their product is the joint probability."""

    def coordinate(self, node: int) -> Coordinate: ...

    def outcomes(self, marginals: Floats, starts: Ints) -> Mapping[str, Outcomes]:
        """From the probabilities of all states, among which those of each node start at a place of their own."""

    def contradiction(self, node: int | None) -> Error:
        """The error for data that leave this node, or the model, with no possible state."""


def fit(
    graph: FactorGraph, run: Run, *, iterations: int | None = None, damping: float = 0.5, draws: int = DRAWS
) -> Posterior:
    """Draws from marginals would ignore dependence, so it makes none. A fit draws jointly when asked, if it can."""
    if damping >= 1:
        raise OptionError("bad-option", f"`damping` must be below 1, not {damping:g}")
    with np.errstate(all="ignore"):
        batches = simplified(graph.batches())
        is_loopy, messages = has_loops(batches, len(graph.counts)), Messages(batches, graph.counts)
        affordable = max(100, int(BUDGET / (messages.work + ROUND_WORK * (1 + len(batches)))))
        limit = iterations or (min(affordable, LOOPY_ROUNDS) if is_loopy else affordable)
        tolerance = CLOSELY if is_loopy else EXACTLY
        rounds, settled = _settle(messages, damping * is_loopy, tolerance, limit, run, "passing messages")
        marginals, log_total = messages.marginals(), messages.bethe()
    if not rounds:
        run.check()
    if np.isnan(marginals).any():
        raise graph.contradiction(_node_at(np.isnan(marginals).argmax(), messages))
    if not np.isfinite(log_total):
        raise graph.contradiction(None)
    stopped = not settled and run.stop.is_set()
    if not settled and not stopped and not is_loopy and iterations is None:
        message = f"`bp` sends messages one step in each round, and they had not settled after {rounds:,}"
        raise InferenceError("unsettled", message, hint="use `exact`, or allow more with `iterations`")
    is_exact, problems = settled and not is_loopy, []
    if stopped:
        problems.append(f"The run was stopped after {rounds:,} iterations, before the messages had settled.")
    elif not settled:
        problems.append(_unsettled(graph, messages, marginals, rounds))
    elif is_loopy:
        problems += _other_answers(graph, messages, marginals, damping, min(limit, 4 * rounds + 100), run)
        if stopped := run.stop.is_set():
            problems = ["The run was stopped before it had checked whether the messages depend on their start."]
    return Posterior(
        draws={},
        diagnostics={"iterations": rounds, "exact": is_exact, **({"note": APPROXIMATE} if is_loopy else {})},
        problems=tuple(problems),
        interrupted=stopped,
        log_evidence=log_total if is_exact else None,
        probabilities=graph.outcomes(marginals, messages.starts),
        length=draws,
    )


def _settle(messages: Messages, damping: float, tolerance: float, limit: int, run: Run, stage: str) -> tuple[int, bool]:
    """The rounds that were sent, and whether the last changed the messages by no more than the tolerance."""
    rounds, change = 0, np.inf
    while change > tolerance and rounds < limit and not run.stop.is_set():
        rounds, change = rounds + 1, messages.send(damping)
        run.progress(stage, rounds, None)
    return rounds, change <= tolerance


def _node_at(cell: np.intp, messages: Messages) -> int:
    return int(np.searchsorted(messages.starts, cell, "right")) - 1


@np.errstate(all="ignore")
def _other_answers(
    graph: FactorGraph, messages: Messages, marginals: Floats, damping: float, rounds: int, run: Run
) -> list[str]:
    """Strong loops let messages confirm themselves, so that they settle on one mode and miss the others."""
    messages.reverse()
    _settle(messages, damping, CLOSELY, rounds, run, "checking from another start")
    shifts = np.nan_to_num(np.abs(messages.marginals() - marginals))
    if shifts.max() < MOST_SHIFT:
        return []
    return [
        f"The messages depend on their start: from another, a probability of "
        f"{graph.coordinate(_node_at(shifts.argmax(), messages))} differs by {shifts.max():.2g}. "
        "The loops are too strong for `bp`: use `exact` or `gibbs`."
    ]


def _unsettled(graph: FactorGraph, messages: Messages, marginals: Floats, rounds: int) -> str:
    with np.errstate(all="ignore"):
        messages.send(0)
        shifts = np.nan_to_num(np.abs(messages.marginals() - marginals), nan=1)
    worst = graph.coordinate(_node_at(shifts.argmax(), messages))
    return (
        f"The messages had not settled after {rounds:,} iterations: another would move a probability of "
        f"{worst} by {shifts.max():.2g}. Raise `iterations` or `damping`, or use `gibbs`."
    )
