"""One case: a saved fit with damaged bytes, or with a changed manifest whose checksum holds."""

import io
import json
import tempfile
import zlib
from functools import cache
from pathlib import Path

import h5py
import numpy as np

import ppl
from tests.pages import ROOT
from tests.results.doubles import school_fit

ODD_VALUES = [None, -1, 0, 1, 2**70, 0.5, True, "", "x", [], [1], [[]], ["x"], {}, {"x": 1}]


@cache
def _originals():
    with tempfile.TemporaryDirectory() as folder:
        school_fit().save(path := Path(folder, "fit.nc"))
        return [path.read_bytes(), (ROOT / "tests/api/format-1.nc").read_bytes()]


def run_case(random, passed, show):
    original, is_edited = random.choice(_originals()), random.random() < 0.3
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fit.nc")).write_bytes((_edited if is_edited else _damaged)(original, random, show))
        fit = ppl.open_fit(path)
        passed("opened")
    assert is_edited or _figures(fit) == _true_figures(original), "damage went unnoticed"
    if is_edited:
        repr(fit), str(fit.summary()), _figures(fit)
    passed("read")


def _figures(fit):
    return [fit.method, fit.seed, *(fit[name].tobytes() for name in fit)]


@cache
def _true_figures(content):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fit.nc")).write_bytes(content)
        return _figures(ppl.open_fit(path))


def _damaged(original, random, show):
    content = bytearray(original)
    for _ in range(random.choice([1, 1, 2, 8])):
        at = random.randrange(min(len(content), random.choice([2048, 16384, len(content)])) + 1)
        length = random.choice([1, 1, 1, 8, 512])
        patch = random.choice([random.randbytes(length), bytes(length), b"\xff" * length])
        content[at : at + random.choice([length] * 8 + [0, len(content)])] = patch
        show(f"{length} bytes at {at}")
    return content


def _edited(original, random, show):
    with h5py.File(image := io.BytesIO(original), "r+") as file:
        manifest = json.loads(file["pml/manifest"][()].tobytes())
        parent, key = manifest, random.choice(list(manifest))
        while (child := parent[key]) and isinstance(child, dict | list) and random.random() < 0.7:
            show(key)
            parent, key = child, random.choice(list(child) if isinstance(child, dict) else range(len(child)))
        siblings = list(parent.values() if isinstance(parent, dict) else parent)
        parent[key] = random.choice(ODD_VALUES + siblings[:4])
        show(f"{key}: {parent[key]!r:.80}")
        if random.random() < 0.15:
            del parent[key]
        text = json.dumps(manifest).encode()
        del file["pml/manifest"]
        file["pml/manifest"], file.attrs["pml_manifest_crc32"] = np.frombuffer(text, np.uint8), zlib.crc32(text)
    return image.getvalue()
