"""Variational inference: the Gaussian on the unconstrained scale that is nearest to the posterior."""
