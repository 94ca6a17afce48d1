"""Run unmodified CUDA programs on AMD GPUs, or on the CPU."""

__version__ = "0.1.0"
