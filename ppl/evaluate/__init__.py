"""The NumPy target, which defines what a routine means."""
