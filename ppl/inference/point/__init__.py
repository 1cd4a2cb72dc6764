"""Point estimates, and the Laplace approximation."""
