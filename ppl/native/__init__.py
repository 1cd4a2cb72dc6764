"""The native target: routines become machine code through LLVM."""
