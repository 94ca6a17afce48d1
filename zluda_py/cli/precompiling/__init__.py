"""The parts of `zluda-py precompile`: what there is to compile, what a run will ask for, and the threads."""
