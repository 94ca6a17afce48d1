"""The structs that name a device or the host. The runtime's have the same layouts."""

import ctypes

from zluda_py.core.locations import Location, LocationType
from zluda_py.shim import Int, UInt, c_layout, decoded


@c_layout
class CUmemLocation(ctypes.Structure):
    type: Int
    id: Int


@c_layout
class CUmemAccessDesc(ctypes.Structure):
    location: CUmemLocation
    flags: UInt


def location_of(given: CUmemLocation) -> Location:
    return Location.checked(decoded(LocationType, given.type), given.id)
