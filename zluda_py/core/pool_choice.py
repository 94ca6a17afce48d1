"""Making and destroying pools, and the default and current pool of each location."""

from collections.abc import Sequence

from zluda_py.core import gpus
from zluda_py.core.address_space import Access
from zluda_py.core.locations import NOWHERE, Location, LocationType
from zluda_py.core.pools import Pool, PoolProperties
from zluda_py.device import MemoryKind
from zluda_py.errors import require

_defaults: dict[PoolProperties, Pool] = {}
_current: dict[PoolProperties, Pool] = {}


def place(location: Location, managed: bool) -> PoolProperties:
    """The properties of a location's default pool."""
    require(location.type is not LocationType.HOST_NUMA_CURRENT and (managed or location != NOWHERE))
    unmanaged = MemoryKind.DEVICE if location.type is LocationType.DEVICE else MemoryKind.PINNED
    return PoolProperties(location, MemoryKind.MANAGED if managed else unmanaged)


def place_of_device(ordinal: int) -> PoolProperties:
    return place(Location.checked(LocationType.DEVICE, ordinal), managed=False)


def create(properties: PoolProperties) -> Pool:
    is_managed = properties.kind is MemoryKind.MANAGED
    require(not (is_managed and (properties.max_size or properties.can_decompress)))
    if not properties.handle_types:
        return Pool(properties)
    require(not is_managed and properties.location.type is not LocationType.HOST)
    from zluda_py.core import pool_sharing

    return Pool(properties, pool_sharing.source_for(properties.gpu, properties))


def destroy(pool: Pool) -> None:
    require(pool not in _defaults.values())
    pool.destroy()


def default(place: PoolProperties) -> Pool:
    return _defaults.get(place) or _defaults.setdefault(place, Pool(place))


def current(place: PoolProperties) -> Pool:
    pool = _current.get(place)
    return pool if pool and not pool.retired else default(place)


def set_current(place: PoolProperties, pool: Pool) -> None:
    require((pool.properties.location, pool.properties.kind) == (place.location, place.kind))
    require(not pool.is_imported)
    _current[place] = pool


def set_access(pool: Pool, grants: Sequence[tuple[Location, Access]]) -> None:
    """Memory cannot be hidden from where it lies, nor be made read-only."""
    for location, access in grants:
        require(location.type is LocationType.DEVICE and access is not Access.READ)
        require(access or location != pool.home)
    for location, access in grants:
        if access and pool.properties.kind is MemoryKind.DEVICE and location != pool.home:
            gpus.gpu_at(location.id).device.reach(pool.gpu.device)
        pool.access[location] = access
