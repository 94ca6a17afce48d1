"""Traces: `writing` and `recording` make one, for `own_driver` or `other_driver`, and `reading` opens it."""
