"""Files and frames become named arrays and labels."""
