"""A latent Markov chain, found in the equations and turned into a particle filter."""
