"""The methods, which see compiled functions and never the program."""
