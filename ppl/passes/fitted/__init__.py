"""Routines that take the arrays which a fit holds: its other variables, its likelihoods and its priors."""
