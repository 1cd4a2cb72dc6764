"""A syntax tree and its data become typed, shaped equations, or an error with a place."""
