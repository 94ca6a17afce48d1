"""An AMD GPU in software: a stand-in HSA runtime, all in C under `native/`. See docs/simulator.md."""
