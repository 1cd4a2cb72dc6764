"""When each job is done. Time is read from the dependences, element by element, and not from the loops.

In one tick each task does some of its jobs, in the order of the tasks. So a job waits a tick for a job of the same
or a later task, as a pass of a scan waits for the last. Terms come as soon as they can, and all else as late as it
can. A stage is the ticks up to a term, and ends in resampling. Jobs that share nothing are filtered apart.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Ints
from ppl.errors import Unsuitable
from ppl.ir.numbering import Numbering
from ppl.ir.statements import For
from ppl.passes.draft import Draft
from ppl.passes.markov.tasks import Task, touches

MOST_TOUCHES = 2**22  # each takes Python about a microsecond

Needs = list[list[tuple[int, bool]]]  # for each job, the earlier ones that it needs and whether it waits a tick


@dataclass(frozen=True)
class Timetable:
    ticks: Sequence[Ints]  # for each task, the tick of each job
    stage_of: Ints  # for each tick
    ends_filter: Bools  # for each stage
    born: Ints  # for each element of the cloud, the first stage that touches it
    last_used: Ints  # and the last, or -1 if none does

    @property
    def filter_of(self) -> Ints:
        """For each stage."""
        return np.cumsum(self.ends_filter) - self.ends_filter


def timetable(tasks: Sequence[Task], cloud: Numbering, draft: Draft) -> Timetable:
    rank = _in_order(tasks)
    edges = np.cumsum([0, *map(len, tasks)])
    task_of = np.repeat(np.arange(len(tasks)), np.diff(edges))[np.argsort(rank)]
    columns = [
        np.stack([rank[first + jobs], elements, np.full(len(jobs), holds)])
        for first, task in zip(edges, tasks, strict=False)
        for jobs, elements, holds in touches(task, cloud, draft)
    ]
    touched = np.hstack(columns)
    if touched.shape[1] > MOST_TOUCHES:
        raise Unsuitable(f"the chain reads or writes over {MOST_TOUCHES:,} values, too many for each particle", None)
    jobs, elements, holds = touched[:, np.lexsort(touched[[2, 0]])]
    last_writer = np.zeros(cloud.size, dtype=int)
    np.maximum.at(last_writer, elements, holds * task_of[jobs])
    for array in cloud.starts:
        cloud.part(last_writer, array)[...] = cloud.part(last_writer, array).max(initial=0)
    # The first pass of a scan waits as the others do, or the first two terms would fall in one stage.
    looks_back = (holds == 0) & (last_writer[elements] >= task_of[jobs])
    needs = _needs(np.stack([jobs, elements, holds, looks_back]), task_of.tolist(), cloud.size)
    weighs = np.array([task.term is not None for task in tasks])[task_of]

    filters, moments = np.array(_filters(needs)), np.array(_moments(needs, weighs.tolist()))
    _, first_jobs, ticks = np.unique(filters * (moments.max() + 1) + moments, return_index=True, return_inverse=True)
    ends_filter = np.append(np.diff(filters[first_jobs]) != 0, True)
    ends_stage = ends_filter.copy()
    ends_stage[ticks[weighs]] = True
    stage_of = np.cumsum(ends_stage) - ends_stage

    born, last_used = np.full(cloud.size, len(stage_of)), np.full(cloud.size, -1)
    np.minimum.at(born, elements, stage_of[ticks[jobs]])
    np.maximum.at(last_used, elements, stage_of[ticks[jobs]])
    return Timetable(np.split(ticks[rank], edges[1:-1]), stage_of, ends_filter[ends_stage], born, last_used)


def _in_order(tasks: Sequence[Task]) -> Ints:
    """Each job's place in a plain run of the body."""
    keys = [np.zeros((2 * max(len(task.path) for task in tasks), len(task))) for task in tasks]
    for key, task in zip(keys, tasks, strict=True):
        key[: 2 * len(task.path) : 2] = np.array(task.path)[:, None]
        for depth, scope in enumerate(task.scopes):
            if isinstance(scope, For):
                key[2 * depth + 1] = task.points[scope.symbol]
    return np.argsort(np.lexsort(np.hstack(keys)[::-1]))


def _needs(touched: Ints, task_of: list[int], size: int) -> Needs:
    needs: Needs = [[] for _ in task_of]
    holder = [-1] * size
    for job, element, holds, looks_back in zip(*touched.tolist(), strict=True):
        if 0 <= (earlier := holder[element]) < job:
            needs[job].append((earlier, looks_back or task_of[earlier] >= task_of[job]))
        if holds:
            holder[element] = job
    return needs


def _filters(needs: Needs) -> list[int]:
    """For each job, the first of those that it is connected with."""
    parent = list(range(len(needs)))

    def root(job: int) -> int:
        while parent[job] != job:
            parent[job] = parent[parent[job]]
            job = parent[job]
        return job

    for job, earlier in enumerate(needs):
        for other, _ in earlier:
            first, second = sorted((root(job), root(other)))
            parent[second] = first
    return list(map(root, range(len(needs))))


def _moments(needs: Needs, weighs: list[bool]) -> list[int]:
    def soonest(deadlines: Sequence[float]) -> list[int]:
        moments: list[int] = []
        for earlier, deadline in zip(needs, deadlines, strict=True):
            ready = max((moments[other] + waits for other, waits in earlier), default=0)
            moments.append(int(deadline) if deadline < math.inf else ready)
        return moments

    latest = [math.inf] * len(needs)
    earliest = soonest(latest)
    for job in reversed(range(len(needs))):
        latest[job] = earliest[job] if weighs[job] else latest[job]
        for other, waits in needs[job]:
            latest[other] = min(latest[other], latest[job] - waits)
    return soonest(latest)
