"""The program behind scripts/compat."""
