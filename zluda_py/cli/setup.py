"""`zluda-py setup`."""

import click

from zluda_py.amdgpu_backend import rocm
from zluda_py.errors import CudaError


@click.command()
def setup() -> None:
    """Install AMD's compiler and runtime libraries, unless a ROCm is found."""
    if found := rocm.find():
        click.echo(f"ROCm is already installed in {found.folder}.")
        return

    from rich.progress import BarColumn, DownloadColumn, TimeRemainingColumn

    from zluda_py.amdgpu_backend import install
    from zluda_py.cli import terminal

    click.echo(f"Installing comgr and HIP {install.VERSION} from conda-forge.")
    with terminal.progress(BarColumn(), DownloadColumn(), TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=None)
        try:
            installed = install.install(lambda done, total: bar.update(task, completed=done, total=total))
        except CudaError as error:
            raise click.ClickException(error.message) from None
    click.echo(f"ROCm is installed in {installed.folder}.")
