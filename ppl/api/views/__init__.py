"""Each view of a model that a method may ask for, made of compiled routines."""
