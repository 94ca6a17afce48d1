"""The CPU device. `device` runs in the host process and `codegen` in the compile worker; `abi` joins them."""
