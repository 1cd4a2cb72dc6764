"""Rewrites from a model's equations to the routines that a target runs."""
