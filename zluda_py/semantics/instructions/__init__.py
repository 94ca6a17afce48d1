"""The instruction families."""
