"""The order of the entries in each row of a matrix. Equal entries keep their order, and NaN goes last."""

import numpy as np

from ppl.ir.statements import Procedure

argsort = Procedure("argsort", lambda rows: np.argsort(rows, kind="stable").astype(float))
