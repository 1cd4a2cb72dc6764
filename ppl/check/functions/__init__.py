"""The language's built-in functions, and those that Python supplies."""
