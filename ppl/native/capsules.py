"""The C functions that NumPy and SciPy's Cython modules export."""

import ctypes
import importlib
import re
from functools import cache

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def numpy_sampler(name: str) -> int:
    """The address of one of the C samplers that NumPy exports, such as `random_binomial`."""
    from numpy.random import _generator

    function = getattr(ctypes.CDLL(_generator.__file__), name)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def scipy_address(module: str, name: str, signature: str) -> int:
    """Of the overload with that C signature."""
    for key, capsule in importlib.import_module(f"scipy.{module}").__pyx_capi__.items():
        if key.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name:
            own = _name_of(capsule)
            if re.sub(r"__pyx_t_\w+_d\b", "double", own.decode()) == signature:
                return int(_pointer_of(capsule, own))
    raise LookupError(f"SciPy exports no `{name}` of type {signature}")
