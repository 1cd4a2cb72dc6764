"""Programs, models and fits: the stages tied together."""
