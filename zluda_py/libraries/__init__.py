"""The libraries beside the driver and the runtime."""
