"""The CPU device beside OpenCL runtimes for the CPU. docs/performance.md gives the method."""
