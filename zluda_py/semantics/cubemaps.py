"""Between directions from a cube's centre and places on its faces, as CUDA's programming guide has them."""

from zluda_py.kernel_ir.nodes import Op
from zluda_py.semantics.types import F32, S32
from zluda_py.semantics.value import Value

FACES = 6


def face_of(direction: list[Value]) -> Value:
    """0 to 5 for +x, -x, +y, -y, +z and -z. The later axis wins a tie."""
    x, y, z = direction
    faces = [(part < 0.0).to(S32) + 2 * axis for axis, part in enumerate(direction)]
    return (abs(z) >= abs(x).max(abs(y))).select(faces[2], (abs(y) >= abs(x)).select(faces[1], faces[0]))


def project(face: Value, direction: list[Value]) -> list[Value]:
    """Coordinates on the face, from 0 to 1."""
    *minors, major = _in_axes_of(face, direction)
    return [(minor / major + 1.0) * 0.5 for minor in minors]


def project_gradient(face: Value, direction: list[Value], gradient: list[Value]) -> list[Value]:
    *minors, major = _in_axes_of(face, direction)
    *changes, major_change = _in_axes_of(face, gradient)
    return [
        (change - minor / major * major_change) / major * 0.5
        for minor, change in zip(minors, changes, strict=True)
    ]


def across_edge(face: Value, texel: list[Value], size: Value) -> tuple[Value, list[Value]]:
    """The face and texel that continue this face, for a texel just beyond its edge."""
    width = size.to(F32)
    s, t = ((index * 2 + 1 - size).to(F32) / width for index in texel)
    sign = face.bit(0).select(s.like(-1.0), 1.0)
    on_x, on_y = face < 2, (face >> 1).eq(1)
    direction = [
        on_x.select(sign, on_y.select(s, s * sign)),
        on_y.select(sign, -t),
        on_x.select(-s * sign, on_y.select(t * sign, sign)),
    ]
    face = face_of(direction)
    return face, [(place * width).apply(Op.FLOOR).to(S32) for place in project(face, direction)]


def _in_axes_of(face: Value, vector: list[Value]) -> list[Value]:
    """Along the face's rows, along its columns, and out of it."""
    x, y, z = vector
    sign = face.bit(0).select(x.like(-1.0), 1.0)
    on_x, on_y = face < 2, (face >> 1).eq(1)
    return [
        on_x.select(-z * sign, on_y.select(x, x * sign)),
        on_y.select(z * sign, -y),
        on_x.select(x, on_y.select(y, z)) * sign,
    ]
