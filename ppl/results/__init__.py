"""Draws as plain arrays, their diagnostics and the saved file."""
