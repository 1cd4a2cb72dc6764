"""Inference on a latent Markov chain, by particle filters."""
