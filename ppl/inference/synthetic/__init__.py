"""Bayesian synthetic likelihood (Wood 2010; Price, Drovandi, Lee and Nott 2018): take summaries to be normal."""
