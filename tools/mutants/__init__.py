"""The program behind scripts/mutants."""
