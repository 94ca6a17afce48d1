"""Dense linear algebra on a stream, apart from the C API that asks for it.

problems    what is to be computed, as plain data that has been checked
engines     gives a problem to the first of these that takes it:
  host        an optimised BLAS, on the CPU device
  hipblas     AMD's library, where it is installed
  kernels     kernels of our own, which take every problem on every device
"""
