"""Sweeps of every arithmetic form of PTX through a libcuda. docs/precision.md explains them."""
