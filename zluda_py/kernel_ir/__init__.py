"""The form between PTX and the backends: one function in SSA form, written for a single thread."""
