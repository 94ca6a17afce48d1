"""Each pass rewrites a kernel in place."""
