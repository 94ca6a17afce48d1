"""The name that a kernel has in its code object."""


def symbol_name(name: str) -> str:
    """A plain identifier is kept, for the sake of profilers. PTX also allows `$` and `%` in names."""
    return name if name.isascii() and name.isidentifier() else f"kernel_{name.encode().hex()}"
