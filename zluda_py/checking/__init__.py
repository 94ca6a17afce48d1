"""Says what would stop a program from running, from its files alone."""
