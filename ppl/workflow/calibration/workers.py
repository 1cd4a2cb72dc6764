"""Rounds in other processes, since a quick refit is mostly Python."""

from collections.abc import Generator, Sequence
from functools import partial

from ppl.api.model import Model
from ppl.api.pool import Pool
from ppl.api.remote import Workforce
from ppl.workflow.calibration.rounds import Experiment, Outcome, Round


def in_workers(
    model: Model, experiment: Experiment, rounds: Sequence[Round], count: int
) -> Generator[Outcome, None, None]:
    """In order. Closing the generator ends the workers."""
    with Pool(count) as pool:
        workforce = Workforce(pool, model, lambda own: partial(experiment.run, own, cores=1))
        yield from workforce.map([(each,) for each in rounds], ahead=4 * count)
