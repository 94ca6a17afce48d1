"""From what a program hands to the driver (PTX, a fatbin or a cubin) to PTX text."""

from zluda_py.images.extraction import extract_ptx, find_ptx, link_units, relocatable_units
from zluda_py.images.memory import read_image

__all__ = ["extract_ptx", "find_ptx", "link_units", "read_image", "relocatable_units"]
