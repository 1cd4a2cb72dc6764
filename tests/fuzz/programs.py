"""One case: a program, taken as far as it will go. Each stage gives a result or a `ppl.Error`."""

from contextlib import suppress
from unittest.mock import patch

import numpy as np

import ppl
from ppl.inference.methods import METHODS
from ppl.results.soundness import is_sound
from tests.fuzz.texts import corpus, data_for, library_call, mutated
from tests.passes.programs import Program
from tests.passes.test_random_simulators import program as simulator_body

# These stages cost most, so only a share of the models that pass the checker go on to them.
TARGETS = [["numpy", "native"], [], [], []]
FIT_SHARE = 0.3  # of those that go to native code
SHORT = {"chains": 1, "draws": 8, "warmup": 8, "particles": 8, "simulations": 2000}


@patch("ppl.check.context.MOST_STEPS", 300)  # NumPy takes minutes to reach the real limits
@patch("ppl.api.simulate.TRIES_FOR_EACH", 3)
def run_case(random, passed, show):
    text, data = _program(random)
    show(f"{text}\n{data}".encode(errors="replace").decode())
    program = ppl.parse(text)
    passed("parsed")
    if random.random() < 0.2:
        program.check()
    model = program.given(data)
    model.show()
    passed("checked")
    targets = random.choice(TARGETS)
    targets = targets[1:] if "ode(" in text else targets  # NumPy takes seconds to solve one
    draws = {}
    for target in targets:
        with suppress(ppl.Error):
            draws = model.simulate(2, seed=1, target=target)
            passed(f"simulated on {target}")
    densities = []
    for target in targets:
        with suppress(ppl.Error):
            shapes = {name: model.variables[name].shape for name in model._layout.arrays if name in model.variables}
            point = {name: draws[name][0] if name in draws else np.ones(shape) for name, shape in shapes.items()}
            for name in point.keys() & model.given_values.keys():
                point[name] = np.where(np.isnan(model.given_values[name]), point[name], model.given_values[name])
            densities.append(model.log_joint(point, target=target))
            model.gradient(point, target=target)
            passed(f"differentiated on {target}")
    if len(densities) == 2 and all(abs(each) < 1e6 for each in densities):  # larger ones may have cancelled
        assert abs(densities[0] - densities[1]) <= 1e-6 * (1 + abs(densities[0])), densities
    if "native" in targets:
        passed("given to native code")
        if random.random() < FIT_SHARE:
            _fit(model, random, passed, show)


def _program(random):
    kind = random.random()
    if kind < 0.003:
        generated = Program(random)
        return mutated(generated.pml, random), generated.data
    if kind < 0.006:
        size, lines = simulator_body(random.randrange(2**32))
        body = "\n".join(lines).replace("kinked", "max")
        return mutated(f"simulator s(x) {{\n{body}\nreturn v\n}}\nx ~ Normal(zeros({size}), 1)\nz ~ s(x)", random), {}
    text = library_call(random) if kind < 0.12 else mutated(random.choice(corpus()), random)
    return text, data_for(text, random)


def _fit(model, random, passed, show):
    for method in random.sample(able := [name for name, why in model.methods().items() if not why], min(1, len(able))):
        options = {name: value for name, value in SHORT.items() if name in METHODS[method].options()}
        show(f"{method} {options}")
        passed("given to a method")
        fit = model.fit(method, seed=1, cores=1, timeout=1, **options)
        str(fit.summary())
        assert is_sound(fit.holdings.complete_record())  # or it could be saved, and not opened
        passed("fitted")
