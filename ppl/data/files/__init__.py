"""Each format of file becomes tables."""
