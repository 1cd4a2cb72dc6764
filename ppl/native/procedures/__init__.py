"""Calls on whole arrays, written out as imperative code."""
