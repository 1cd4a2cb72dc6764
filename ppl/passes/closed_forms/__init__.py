"""Recognising linear Gaussian models and conjugate pairs."""
