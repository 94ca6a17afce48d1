"""Addressing and filtering of textures, in software, since AMD's data-centre GPUs have no image hardware.

The sampler is known only when the kernel runs. Loops over levels and texels keep one copy of the decoding.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from zluda_py.descriptors import AddressMode, Tag
from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics import cubemaps
from zluda_py.semantics.machine import Machine
from zluda_py.semantics.texels import Descriptor, Level, leading, split_coordinates
from zluda_py.semantics.types import F32, PRED, S32
from zluda_py.semantics.value import Value

_CHANNELS = range(4)
_WEIGHT_STEPS = 256.0  # NVIDIA's weights have 8 bits of fraction
_FAR_OUTSIDE = 2.0**30
_GATHER_CORNERS = 0x0132  # a digit for each result, lowest first; its bits are the steps along x and y


class Lookup:
    """One texture instruction. Its results are the bits of 32-bit integers or floats."""

    def __init__(
        self,
        handle: Value,
        geometry: str,
        coordinates: list[Value],
        offsets: list[Value] | None,
        reference: Value | None,
    ) -> None:
        self._machine = m = handle.machine
        self._texture = Descriptor(handle, Tag.TEXTURE)
        self._reference = reference
        layer, self._place = split_coordinates(geometry, coordinates)
        last_layer = self._texture["array_size"].max(1) - 1
        self._slice = m.constant(S32, 0) if layer is None else layer.min(last_layer).view(S32)
        self._face: Value | None = None
        if geometry.endswith("cube"):
            self._direction = [part.view(F32) for part in self._place]
            self._face = cubemaps.face_of(self._direction)
            self._place = cubemaps.project(self._face, self._direction)
            self._slice *= cubemaps.FACES
        self._axes = range(len(self._place))
        self._offsets = leading(offsets or [m.constant(S32, 0)] * 3, len(self._axes))

    def fetch(self, lod: Value | None) -> list[Value]:
        """By integer coordinates, which the sampler does not touch. Outside the texture all is zero."""
        level = self._texture.level() if lod is None else self._texture.nearest_level(lod.to(S32))
        texel = [place.view(S32) + offset for place, offset in zip(self._place, self._offsets, strict=True)]
        outside = self._machine.constant(PRED, 0)
        for index, size in zip(texel, level.sizes, strict=False):
            outside |= index.bits >= size
        return [outside.select(0, value) for value in self._read(level, texel, self._slice)]

    def sample(self, lod: Value | None) -> list[Value]:
        m, linear = self._machine, self._texture["filter_mode"]
        totals = [m.cell(m.constant(F32, 0.0)) for _ in _CHANNELS]
        with self._each_level(lod) as (level, level_weight):
            first, fractions = self._footprint(level, linear.ne(0))
            with _counting(m, m.u32(1) << linear * len(self._axes)) as corner:
                weight = level_weight
                for axis, fraction in enumerate(fractions):
                    weight *= corner.bit(axis).select(fraction, 1.0 - fraction)
                # Integers pass only with a weight of 1, and an infinity of no weight must not give NaN.
                with m.when(weight > 0.0):
                    for total, bits in zip(totals, self._corner(level, first, corner), strict=True):
                        value = bits.view(F32)
                        total.set(weight.eq(1.0).select(bits, value.fma(weight, total.get()).bits))
        return [total.get().bits for total in totals]

    def gather(self, channel: int) -> list[Value]:
        m, level = self._machine, self._texture.level()
        first, _ = self._footprint(level, m.constant(PRED, 1))
        results = [m.cell(m.u32(0)) for _ in range(4)]
        with _counting(m, m.u32(4)) as turn:
            value = self._corner(level, first, m.u32(_GATHER_CORNERS) >> turn * 4)[channel]
            for number, result in enumerate(results):
                result.set(turn.eq(number).select(value, result.get()))
        return [result.get() for result in results]

    def lod_of(self, *gradients: list[Value]) -> Value:
        """The level at which the longer gradient spans one texel."""
        sizes = self._texture.level().sizes
        longest = zero = self._machine.constant(F32, 0.0)
        for gradient in gradients:
            if self._face is not None:
                gradient = cubemaps.project_gradient(self._face, self._direction, leading(gradient, 3))
            square = zero
            for change, size in zip(leading(gradient, len(self._axes)), sizes, strict=False):
                texels = change * size.to(F32)
                square = texels.fma(texels, square)
            longest = longest.max(square)
        return self._machine.log2(longest.clamp(2.0**-100, 2.0**100)) * 0.5

    @contextmanager
    def _each_level(self, lod: Value | None) -> Iterator[tuple[Level, Value]]:
        """Repeats its body for the one or two levels that count, and gives each with its weight."""
        m, texture = self._machine, self._texture
        if lod is None:
            yield texture.level(), m.constant(F32, 1.0)
            return
        lod = (lod + texture["level_bias"]).max(texture["min_level"]).min(texture["max_level"])
        lod = texture["mipmap_filter_mode"].ne(0).select(_in_steps(lod), _floor(lod + 0.5))
        finer = _floor(lod)
        fraction = lod - finer
        with _counting(m, (fraction > 0.0).select(m.u32(2), 1)) as step:
            yield texture.level(step + finer.to(S32)), step.eq(0).select(1.0 - fraction, fraction)

    def _footprint(self, level: Level, linear: Value) -> tuple[list[Value], list[Value]]:
        """Along each axis, the first texel and the weight of the one after it."""
        first, fractions = [], []
        for axis in self._axes:
            place = self._place[axis].view(F32)
            # Dropping whole periods is exact, and keeps the texel's number small.
            place = self._repeats(axis).select(place - (place * 0.5).apply(Op.FTRUNC) * 2.0, place)
            scaled = place * level.sizes[axis].to(F32)
            if self._face is None:
                scaled = self._texture["normalized_coords"].ne(0).select(scaled, place)
            scaled = scaled.is_nan.select(0.0, scaled).clamp(-_FAR_OUTSIDE, _FAR_OUTSIDE)
            scaled = linear.select(_in_steps(scaled - 0.5), _floor(scaled))
            first.append(_floor(scaled).to(S32) + self._offsets[axis])
            fractions.append(scaled - _floor(scaled))
        return first, fractions

    def _repeats(self, axis: int) -> Value:
        mode = self._texture[f"mode_{axis}"]
        return mode.eq(AddressMode.WRAP) | mode.eq(AddressMode.MIRROR)

    def _corner(self, level: Level, first: list[Value], corner: Value) -> list[Value]:
        """The channels of a texel of the footprint. Each bit of `corner` is a step along one axis."""
        m, texture, slice = self._machine, self._texture, self._slice
        texel = [index + ((corner >> axis) & 1) for axis, index in enumerate(first)]
        if self._face is not None:
            face, texel = self._on_cube(self._face, texel, level.sizes[0])
            slice += face
        on_border = m.constant(PRED, 0)
        for axis in self._axes:
            index, size, mode = texel[axis], level.sizes[axis], texture[f"mode_{axis}"]
            on_border |= mode.eq(AddressMode.BORDER) & (index.bits >= size)
            folded = m.cell(index)
            with m.when(self._repeats(axis)):
                period = _floor((index.to(F32) + 0.5) / size.to(F32)).to(S32)
                index -= period * size
                folded.set((mode.eq(AddressMode.MIRROR) & period.bit(0)).select(size - 1 - index, index))
            texel[axis] = folded.get()
        values = self._read(level, texel, slice)
        values = [on_border.select(texture[f"border_{channel}"], values[channel]) for channel in _CHANNELS]
        if self._reference is None:
            return values
        return [(self._reference <= value.view(F32)).to(F32).bits for value in values]

    def _on_cube(self, face: Value, texel: list[Value], size: Value) -> tuple[Value, list[Value]]:
        m = self._machine
        cells = [m.cell(value) for value in (face, *texel)]
        with m.when(self._texture["seamless"].ne(0) & (texel[0].bits.max(texel[1]) >= size)):
            face, texel = cubemaps.across_edge(face, texel, size)
            for cell, value in zip(cells, (face, *texel), strict=True):
                cell.set(value)
        face, *texel = (cell.get() for cell in cells)
        return face, texel

    def _read(self, level: Level, texel: list[Value], slice: Value) -> list[Value]:
        """The nearest texel that exists, so that no coordinate or wrong geometry leaves the array."""
        whole = [*texel, *[slice.like(0), slice][len(texel) - 1 :]]
        x, y, z = (index.min(size - 1).max(0) for index, size in zip(whole, level.sizes, strict=True))
        start = level.row(y, z) + x.bits * self._texture.texel_size
        return [self._texture.read(start, channel) for channel in _CHANNELS]


@contextmanager
def _counting(m: Machine, count: Value) -> Iterator[Value]:
    """Repeats its body `count` times, and at least once."""
    counter = m.cell(m.u32(0))
    with m.loop() as leave:
        yield counter.get()
        counter.set(counter.get() + 1)
        leave(counter.get() >= count)


def _floor(value: Value) -> Value:
    return value.apply(Op.FLOOR)


def _in_steps(value: Value) -> Value:
    return (value * _WEIGHT_STEPS).apply(Op.ROUNDEVEN) * (1 / _WEIGHT_STEPS)
