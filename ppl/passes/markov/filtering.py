"""A bootstrap particle filter (Gordon, Salmond and Smith 1993), as an ordinary routine.

Every element of the chain has a value for each particle. Resampling moves only the elements that are still to be
read, so the rest stay in the order of their last stage, where one path is traced back to them at the end.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.evaluate.known import Known
from ppl.ir.cost import RANDOM_NUMBER, cost
from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Read, Reduce, Symbol, as_expr, fresh, select
from ppl.ir.mapping import map_body
from ppl.ir.rewriting import rewrite
from ppl.ir.statements import UNDEFINED, Add, Bind, Block, For, Let, Noise, Routine, Scope, Statement, When, under
from ppl.library.functions import ceil, exp, floor, log, square
from ppl.library.noise import UNIFORM
from ppl.passes.density import LOG_DENSITY
from ppl.passes.finishing.pipeline import routine_of
from ppl.passes.markov.chain import Chain
from ppl.passes.markov.guards import while_alive

COUNT = Read(":particles", ())
FEWEST, HARDEST, FAULTS = Read(":fewest", ()), Read(":hardest", ()), Read(":faults", ())
FIGURES = (LOG_DENSITY, FEWEST, HARDEST, FAULTS)
CLOUD, ANCESTORS, PICKED = ":cloud", ":ancestors", ":picked"
LOG_WEIGHTS, RUNNING, SPARE = ":log_weights", ":running", ":spare"
BELOW_ONE = 1 - 2**-30  # so that no rounding can leave the last particle without an ancestor


def bootstrap_filter(chain: Chain, capacity: int, explaining: bool = False) -> Routine:
    """The parameters and a number of particles, up to `capacity` -> the `FIGURES`, and then the arrays of one draw.

    The figures are the estimate of the log-density, the least effective number of particles in a stage, that stage,
    and how many particles met a fault. If `explaining`, a stage that no particle survives is run again to its fault.
    """
    draft, builder, stages = chain.draft, _Builder(chain, {}), len(chain.times.ends_filter)
    stage = fresh("stage")
    is_possible = When(LOG_DENSITY > -INFINITY)
    body = (
        *chain.before,
        Let(FEWEST, INFINITY),
        Let(HARDEST, ZERO),
        *under([For(stage, ZERO, as_expr(stages)), is_possible], *builder.stage(stage, explaining)),
        *under([is_possible], *builder.traced_back()),
    )
    shapes = draft.shapes | {each.array: () for each in (COUNT, *FIGURES)}
    shapes |= {CLOUD: (chain.cloud.size, capacity), ANCESTORS: (stages, capacity), PICKED: (stages + 1,)}
    shapes |= dict.fromkeys((LOG_WEIGHTS, RUNNING, SPARE), (capacity + 1,))
    inputs, outputs = (*draft.inputs, COUNT.array), (*(each.array for each in FIGURES), *draft.outputs[1:])
    known = Known(draft.known.constants | builder.tables)
    whole = replace(draft, shapes=shapes, known=known, inputs=inputs, outputs=outputs)
    return routine_of(body, whole, {*chain.partial, *draft.outputs[1:]}, {LOG_DENSITY.array, FAULTS.array})


def cost_of_a_particle(chain: Chain) -> float:
    times = chain.times
    moves = np.maximum(times.last_used - times.born, 0).sum()
    jobs = sum(len(task) * cost([task.statement]) for task in chain.tasks)
    return float(jobs + RANDOM_NUMBER * len(times.ends_filter) + 2 * moves)


@dataclass(frozen=True)
class _Builder:
    chain: Chain
    tables: dict[str, Floats]

    def stage(self, stage: Symbol, explaining: bool) -> Iterator[Statement]:
        particle, peak = fresh("particle"), fresh("peak")
        log_weight, everyone = Read(LOG_WEIGHTS, (particle,)), For(particle, ZERO, COUNT)
        yield Block(everyone, (Let(log_weight, ZERO),))
        yield from self._undefined(stage, everyone)
        yield from self._ticks(stage, everyone, guarding=True)
        yield Block(everyone, (Let(log_weight, select(log_weight < INFINITY, log_weight, -INFINITY)),))
        collapse = Let(FEWEST, ZERO), Let(HARDEST, stage), Add(LOG_DENSITY, -INFINITY)
        again = self._ticks(stage, everyone, guarding=False) if explaining else ()
        yield from under(
            [Bind(peak, Reduce("peak", particle, ZERO, COUNT, log_weight))],
            *under([When(peak > -INFINITY)], *_resampled(stage, everyone, peak), *self._moved(stage, everyone)),
            *under([When(~(peak > -INFINITY))], *again, *collapse),
        )

    def traced_back(self) -> Iterator[Statement]:
        times, cloud, draft = self.chain.times, self.chain.cloud, self.chain.draft
        back, uniform, stages = fresh("back"), fresh("uniform"), len(times.ends_filter)
        stage = stages - 1 - back
        heir = select(self._table(times.ends_filter, stage), floor(uniform * COUNT), Read(PICKED, (stage + 1,)))
        picking = Let(Read(PICKED, (stage,)), Read(ANCESTORS, (stage, heir)))
        yield from under([For(back, ZERO, as_expr(stages)), Noise(uniform, UNIFORM, ())], picking)
        for name in filter(cloud.starts.__contains__, draft.outputs):
            loops, element = draft.whole(name)
            last = self._table(cloud.part(times.last_used, name), *element.index)
            value = Read(CLOUD, (cloud.position(element), Read(PICKED, (last,))))
            yield from under([*loops, When(last >= 0)], Let(element, value))

    def _ticks(self, stage: Symbol, everyone: For, guarding: bool) -> tuple[Statement, ...]:
        """The particles are the innermost loop, so that a term is computed for several at once."""
        times, tick, body = self.chain.times, fresh("tick"), list[Statement]()
        log_weight = Read(LOG_WEIGHTS, (everyone.symbol,))
        for task, ticks in zip(self.chain.tasks, times.ticks, strict=True):
            jobs = self._those_at(tick, ticks, len(times.stage_of), list(task.points.items()))
            own = [self._for_a_particle(task.statement, everyone.symbol)]
            body += under([*jobs, everyone], *(while_alive(own, log_weight, FAULTS) if guarding else own))
        ticks = np.arange(len(times.stage_of))
        return under(self._those_at(stage, times.stage_of, len(times.ends_filter), [(tick, ticks)]), *body)

    def _for_a_particle(self, statement: Statement, particle: Symbol) -> Statement:
        cloud = self.chain.cloud

        def own(node: Expr) -> Expr:
            if node is LOG_DENSITY:
                return Read(LOG_WEIGHTS, (particle,))
            is_own = isinstance(node, Read) and node.array in cloud.starts
            return Read(CLOUD, (cloud.position(node), particle)) if is_own and isinstance(node, Read) else node

        def retargeted(each: Statement) -> Statement:
            if isinstance(each, Block):
                return Block(each.scope, tuple(map(retargeted, each.body)))
            if isinstance(each, Let | Add) and isinstance(target := own(each.target), Read):
                return type(each)(target, each.value)
            return each

        return retargeted(map_body([statement], lambda expression: rewrite(expression, own))[0])

    def _undefined(self, stage: Symbol, everyone: For) -> tuple[Statement, ...]:
        times, cloud, element = self.chain.times, self.chain.cloud, fresh("element")
        is_partial = np.zeros(cloud.size, dtype=bool)
        for name in self.chain.partial & cloud.starts.keys():
            cloud.part(is_partial, name)[...] = True
        elements = np.flatnonzero(is_partial & (times.last_used >= 0))
        scopes = self._those_at(stage, times.born[elements], len(times.ends_filter), [(element, elements)])
        clearing = Let(Read(CLOUD, (element, everyone.symbol)), as_expr(UNDEFINED))
        return under([*scopes, everyone], clearing) if len(elements) else ()

    def _moved(self, stage: Symbol, everyone: For) -> tuple[Statement, ...]:
        times, element, particle = self.chain.times, fresh("element"), everyone.symbol
        spans = np.maximum(times.last_used - times.born, 0)
        elements = np.repeat(np.arange(len(spans)), spans)
        stages = np.arange(len(elements)) + (times.born - np.cumsum(spans) + spans)[elements]
        spare, ancestor = Read(SPARE, (particle,)), Read(ANCESTORS, (stage, particle))
        copies = Let(spare, Read(CLOUD, (element, ancestor))), Let(Read(CLOUD, (element, particle)), spare)
        scopes = self._those_at(stage, stages, len(times.ends_filter), [(element, elements)])
        return under(scopes, *(Block(everyone, (each,)) for each in copies)) if len(elements) else ()

    def _those_at(
        self, now: Symbol, times: Ints, count: int, columns: Sequence[tuple[Symbol, Floats | Ints]]
    ) -> list[Scope]:
        """A loop over the rows whose time, of `count`, is now. It names their entry in each column."""
        order, row = np.argsort(times, kind="stable"), fresh("row")
        edges = np.searchsorted(times[order], np.arange(count + 1))
        loop = For(row, self._table(edges[:-1], now), self._table(edges[1:], now))
        return [loop, *(Bind(symbol, self._table(values[order], row)) for symbol, values in columns)]

    def _table(self, values: object, *index: Expr) -> Read:
        name = f":table{len(self.tables)}"
        self.tables[name] = np.asarray(values, dtype=float)
        return Read(name, index)


def _resampled(stage: Symbol, everyone: For, peak: Symbol) -> Iterator[Statement]:
    """Systematic resampling (Kitagawa 1996), and the mean weight as a factor of the estimate."""
    particle, heir, uniform, effective = everyone.symbol, fresh("heir"), fresh("uniform"), fresh("effective")
    weight, total = Read(SPARE, (particle,)), Read(RUNNING, (COUNT,))

    def heirs_before(position: Expr) -> Expr:
        return ceil(Read(RUNNING, (position,)) / total * COUNT - BELOW_ONE * uniform)

    yield Block(everyone, (Let(weight, exp(Read(LOG_WEIGHTS, (particle,)) - peak)),))
    yield Let(Read(RUNNING, (ZERO,)), ZERO)
    yield Block(everyone, (Let(Read(RUNNING, (particle + ONE,)), Read(RUNNING, (particle,)) + weight),))
    yield Add(LOG_DENSITY, peak + log(total / COUNT))
    heirs = For(heir, heirs_before(particle), heirs_before(particle + ONE))
    yield from under([Noise(uniform, UNIFORM, ()), everyone, heirs], Let(Read(ANCESTORS, (stage, heir)), particle))
    size = Bind(effective, square(total) / Reduce("sum", particle, ZERO, COUNT, square(weight)))
    yield from under([size, When(effective < FEWEST)], Let(FEWEST, effective), Let(HARDEST, stage))
