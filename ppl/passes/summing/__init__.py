"""Summing out finite unknowns. The result is ordinary equations, so both targets and the gradient follow."""
