"""Diagrams, tables and pages for people to look at, made from plain values."""
