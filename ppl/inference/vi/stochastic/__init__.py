"""Stochastic variational inference: noisy steps, for batches of rows, discrete unknowns and point estimates."""
