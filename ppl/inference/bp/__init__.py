"""The method `bp`: belief propagation, for models whose unknowns are all finite."""
