import struct

import pytest

from zluda_py.core.printf import render


def record(*items):
    def encode(item):
        if isinstance(item, str):
            return item.encode().ljust(len(item) // 8 * 8 + 8, b"\0")
        return struct.pack("d", item) if isinstance(item, float) else struct.pack("Q", item)

    return b"".join(map(encode, items))


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["plain 100%%"], "plain 100%"),
        (["%d %u %lld", 0xFFFF_FFFF, 0xFFFF_FFFF, 2**64 - 2], "-1 4294967295 -2"),
        (
            ["%hd %hhu %zu %#lx %#o", 0x1_8000, 0x1FF, 2**40, 2**40, 8],
            "-32768 255 1099511627776 0x10000000000 010",
        ),
        (["%s|%-5s|%.2s|%c", "12345678", "ab", "xyz", 65], "12345678|ab   |xy|A"),
        (["%f %+.1e %g %a %Lf", 1.5, 1234.0, 1e-5, 1.0, 2.0], "1.500000 +1.2e+03 1e-05 0x1p+0 2.000000"),
        (["%*d|%*d|%.*f|%.f", 4, 7, 2**32 - 3, 7, 1, 0.25, 2.0], "   7|7  |0.2|2"),
        (["%05d %p %f", 42, 0x1234, float("-inf")], "00042 0x1234 -inf"),
        (["a%nb %d", 0x1234, 5], "ab 5"),
        (["%y %1$s %5-d %d", 1, 5], "%y %1$s %5-d 5"),
        (["%.*f", 2**32 - 1, 0.5], "0.500000"),
        (["ends with %"], "ends with %"),
        (["%d and %s"], "0 and "),
        (["%99999999999999999999d %*d %d", 1, 2**31 - 1, 2, 3], "%99999999999999999999d %*d 3"),
    ],
)
def test_render(items, expected):
    assert render(record(*items)).decode() == expected
