"""The intermediate representation: indexed scalar equations."""
