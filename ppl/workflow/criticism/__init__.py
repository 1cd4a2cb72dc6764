"""Checks of a model itself: against its data, and of how far it leans on its priors."""
