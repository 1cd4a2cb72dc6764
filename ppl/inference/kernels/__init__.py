"""The samplers' hot loops: their Numba sources, which only `build` imports, and the Python side that runs them."""
