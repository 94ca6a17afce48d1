"""Shows and empties the cache of compiled kernels."""

import click

from zluda_py import cache as store
from zluda_py import config


@click.group()
def cache() -> None:
    """Show or empty the cache of compiled kernels.

    ZLUDA_PY_CACHE_DIR names its folder, and ZLUDA_PY_CACHE_SIZE its limit, such as 500M or 8G.
    """


@cache.command()
def info() -> None:
    """Show where the cache is, and how full."""
    from zluda_py.cli.terminal import printable

    limit, (entries, size) = store.size_limit(), store.usage()
    click.echo(f"folder   {printable(str(config.cache_folder()))}")
    click.echo(f"entries  {entries:,}")
    click.echo(f"size     {size_text(size)}")
    click.echo(f"limit    {size_text(limit)}, which {config.CACHE_SIZE} changes")


@cache.command()
def clear() -> None:
    """Delete every entry. Other files in the folder stay."""
    entries, size = store.clear()
    click.echo(f"deleted {entries:,} {'entry' if entries == 1 else 'entries'}, {size_text(size)}")


def size_text(size: int) -> str:
    for unit, shift in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >> shift:
            return f"{size / (1 << shift):.1f} {unit}"
    return f"{size} bytes"
