"""Methods that give the evidence: three that start from the prior, and bridge sampling from Markov chains."""
