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


def test_a_range_overlaps_what_has_a_byte_in_it():
    draw, address, allocations = random.Random(0), 1 << 59, []
    for _ in range(300):
        size = draw.randrange(1, 2 << draw.randrange(24))
        allocations.append(address_space.file(address, size, MemoryKind.PINNED, None, gpu=None))
        address += size + draw.randrange(1 << draw.randrange(30))
    draw.shuffle(allocations)
    edges = [edge for each in allocations for edge in (each.address, each.address + each.size)]
    while allocations:
        for _ in range(10):
            start = draw.choice(edges) + draw.choice([-1, 0, 1])
            end = draw.choice([*sorted(edge for edge in edges if edge > start)[:3], address + 2])
            end += draw.choice([0, 1])
            inside = [each for each in allocations if each.address < end and start < each.address + each.size]
            assert address_space.find_overlap(start, end - start) in (inside or [None])
        address_space.unfile(allocations.pop())
