"""The memory that Python and the kernels share."""

import numpy as np

LANES = 4  # vectors are padded with zeros to a multiple of this, which is their `width`
ENTRIES = ("climb", "metropolis", "nuts", "ranks")  # each is the `run(address)` of the module of that name
HISTORY = 6  # the pairs that L-BFGS remembers
MOST_LAGS = 256  # past this many, a Fourier transform finds autocovariances sooner
RANKING_GAP = 4 * LANES  # the zeros after each half chain

# A state is a header and then four vectors. The model writes the log-density and the gradient side by side.
ENERGY, LOG_DENSITY, HEADER = LANES - 2, LANES - 1, LANES
GRADIENT, POSITION, MOMENTUM, FORCE = range(4)
STATES = 6  # a chain's memory opens with this many states, the first being where it is; loose vectors follow

_INTEGERS = (
    # addresses: the model, NumPy's generator and its samplers, and the chain's own memory
    "model workspace generator uniform normals memory "
    # addresses: the metric, and a flag for each discrete entry
    "scale directions stretches discrete "
    # addresses: a row for each draw. `gradients` is 0 if they are not wanted
    "points gradients statistics "
    # address: the sum of the last positions reached before divergences
    "brinks "
    # Gibbs: the address of the whole vector, or 0 if the states hold it all, and of the positions that they do hold
    "joint moving joint_size "
    # Gibbs: the address of a row for each update (function, workspace, length, result), and their random stream
    "updates update_count update_evaluations seed stream "
    # a call makes the draws from `done` up to `until`, unless `stop` is set meanwhile
    "done until stop "
    "size width rank evaluations adapting max_depth halvings thinning single_moves"
)
_FLOATS = "step_size target_accept"
_NAMES = (_INTEGERS + " " + _FLOATS).split()
CHAIN = np.dtype(
    {
        "names": _NAMES,
        "formats": ["f8" if name in _FLOATS.split() else "i8" for name in _NAMES],
        "itemsize": 448,  # with room to spare, so that two threads never write to one cache line
    },
    align=True,
)
STOP_WORD, STREAM_WORD = _NAMES.index("stop"), _NAMES.index("stream")

STATISTICS = np.dtype(
    [
        ("lp", "f8"),
        ("energy", "f8"),
        ("acceptance_rate", "f8"),
        ("step_size", "f8"),
        ("n_steps", "i4"),
        ("tree_depth", "i2"),
        ("diverging", "?"),
        ("irreversible", "?"),
    ],
    align=True,
)
