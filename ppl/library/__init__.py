"""Distributions, functions and transforms, each defined once."""
