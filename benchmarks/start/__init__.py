"""How long a program waits for its first result, and the memory that the layer takes."""
