import random
from types import SimpleNamespace

from zluda_py.core import address_space
from zluda_py.device import MemoryKind


def test_look_up_among_many_allocations():
    starts = random.Random(0).sample(range(1 << 60, (1 << 60) + (1 << 24), 256), 5000)
    unused = iter(starts)
    device = SimpleNamespace(allocate=lambda size, kind: next(unused), free=lambda address, kind: None)
    context = SimpleNamespace(device=device)
    allocations = [address_space.allocate(context, 100, MemoryKind.PINNED, None) for _ in starts]
    kept, freed = allocations[::2], allocations[1::2]
    for allocation in freed:
        address_space.free(allocation)

    assert not any(address_space.find(allocation.address) for allocation in freed)
    for allocation in kept:
        found = [address_space.find(allocation.address + offset) for offset in (-1, 0, 99, 100)]
        assert found == [None, allocation, allocation, None]
        address_space.free(allocation)
