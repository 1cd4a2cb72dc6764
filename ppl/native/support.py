"""Whether native code can run on this system. Where it cannot, NumPy and plain Python do its work."""

import warnings
from functools import cache


@cache
def runs_here() -> bool:
    try:
        from ppl.native import jit

        jit.check_system()
    except (ImportError, OSError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        warnings.warn(f"native code cannot run here, so PML uses NumPy, which is far slower: {reason}", stacklevel=2)
        return False
    return True
