"""Markov chain Monte Carlo: the methods `nuts` and `mh`, and what they share."""
