"""What an analyst does with models and fits: compare, calibrate, check and report."""
