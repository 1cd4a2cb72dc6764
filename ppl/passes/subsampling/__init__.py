"""A density that takes a batch of rows at a time."""
