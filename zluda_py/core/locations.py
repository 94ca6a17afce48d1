"""Where memory lies, or who uses it: a device, or the host."""

from enum import IntEnum
from typing import NamedTuple

from zluda_py.core import gpus
from zluda_py.errors import require

DEVICE_CPU = -1
DEVICE_INVALID = -2
HOST_NUMA_NODE = 0  # we show the host as one node


class LocationType(IntEnum):
    NONE = 0
    DEVICE = 1
    HOST = 2
    HOST_NUMA = 3
    HOST_NUMA_CURRENT = 4


class Location(NamedTuple):
    type: LocationType
    id: int = 0

    @classmethod
    def checked(cls, type: LocationType, id: int) -> "Location":
        """Drops an id that the type ignores, so that equal places compare equal."""
        if type is LocationType.DEVICE:
            gpus.gpu_at(id)
        elif type is LocationType.HOST_NUMA:
            require(id == HOST_NUMA_NODE)
        else:
            id = 0
        return cls(type, id)

    @classmethod
    def of_ordinal(cls, ordinal: int) -> "Location":
        return HOST if ordinal == DEVICE_CPU else cls.checked(LocationType.DEVICE, ordinal)

    @property
    def ordinal(self) -> int:
        if self.type is LocationType.DEVICE:
            return self.id
        return DEVICE_INVALID if self == NOWHERE else DEVICE_CPU


NOWHERE = Location(LocationType.NONE)
HOST = Location(LocationType.HOST)
