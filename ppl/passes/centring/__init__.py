"""Choosing between the centred and the non-centred form of a hierarchy."""
