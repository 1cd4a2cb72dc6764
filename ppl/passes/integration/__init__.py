"""Integrating normal unknowns out of a density, to be drawn afterwards by Matheron's rule (Hoffman and Ribak 1991)."""
