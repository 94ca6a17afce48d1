"""The tests and the timed benchmark on a real card, in one report. docs/amd-code.md says how to use it."""
