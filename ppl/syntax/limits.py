"""How large and how deep a program may be."""

from ppl.errors import ModelError, Place

MAX_BYTES = 1_000_000
MAX_NESTING = 200


def too_large(name: str) -> ModelError:
    hint = "keep long lists of numbers in a data file, and declare them with `data`"
    return ModelError("program-too-large", f"`{name}` is over the limit of 1 MB for a program", hint=hint)


def too_deep(place: Place) -> ModelError:
    message = f"this is nested past the limit of {MAX_NESTING} levels"
    return ModelError("nesting-too-deep", message, place, "give the inner parts names of their own")
