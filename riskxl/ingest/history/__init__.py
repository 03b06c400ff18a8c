"""History: each period's inputs and results, stored as plain values in a sheet."""
