"""The passes that every draft goes through on its way to a routine."""
