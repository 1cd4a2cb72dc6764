"""The `ppl` command: arguments in, text out."""
