"""Each kernel's launch, inputs and right answer. Every module here adds its cases."""

import importlib
import pkgutil

from benchmarks.amd.case import CASES

__all__ = ["CASES"]

for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
