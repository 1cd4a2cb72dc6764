"""Approximate Bayesian computation: keep the parameters whose simulations fall near the data."""
