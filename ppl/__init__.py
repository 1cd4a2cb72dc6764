"""PML: write how the data came about, and get a posterior."""

from ppl.errors import DataError, Error, InferenceError, ModelError, OptionError

__all__ = ["DataError", "Error", "InferenceError", "ModelError", "OptionError"]
