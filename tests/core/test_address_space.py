import random
from types import SimpleNamespace

from zluda_py.core import address_space
from zluda_py.device import MemoryKind


class PackingDevice:
    """Hands out addresses with no gap between them, and no memory."""

    unused = 1 << 60

    def allocate(self, size, kind):
        self.unused += size
        return self.unused - size

    def free(self, address, kind):
        pass


def test_look_up_among_neighbours_of_every_size():
    draw = random.Random(0)
    context = SimpleNamespace(gpu=SimpleNamespace(device=PackingDevice()))
    sizes = [max(1, (1 << draw.randrange(36)) + draw.choice([-1, 0, 1, 77])) for _ in range(2000)]
    allocations = [address_space.allocate(context, size, MemoryKind.PINNED, None) for size in sizes]

    def found_in(allocation):
        offsets = (0, draw.randrange(allocation.size), allocation.size - 1)
        return [address_space.find(allocation.address + offset) for offset in offsets]

    draw.shuffle(allocations)
    for allocation in allocations:
        assert found_in(allocation) == 3 * [allocation]
        address_space.free(allocation)
        assert found_in(allocation) == 3 * [None]
