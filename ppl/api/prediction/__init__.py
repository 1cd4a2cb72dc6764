"""What a fit says of data that it has not seen: predictions, scores, updates and what to measure next."""
