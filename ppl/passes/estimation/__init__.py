"""The routines of point estimates."""
