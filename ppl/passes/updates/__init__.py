"""Routines that redraw some entries of the vector of unknowns, given the rest."""
