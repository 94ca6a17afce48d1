"""What BLAS computes: a few operations on matrices whose storage and structure are data.

A vector is a matrix of one column. A problem has been checked, and its result has at least one element.
"""

from enum import Enum, auto
from typing import NamedTuple


class Element(Enum):
    """The values are those of cudaDataType."""

    F32 = 0
    F64 = 1
    F16 = 2
    I8 = 3
    C32 = 4
    C64 = 5
    I32 = 10
    BF16 = 14
    I64 = 24

    @property
    def size(self) -> int:
        return int(self.name.lstrip("BCFI")) // (4 if self.is_complex else 8)

    @property
    def is_complex(self) -> bool:
        return self in (Element.C32, Element.C64)

    @property
    def real(self) -> "Element":
        return {Element.C32: Element.F32, Element.C64: Element.F64}.get(self, self)


class Structure(Enum):
    """What stands where nothing is stored."""

    GENERAL = auto()  # zero: so a triangular or a banded matrix is general, with a `Band`
    UNIT_DIAGONAL = auto()  # zero; and the diagonal is one, whatever is stored there
    SYMMETRIC = auto()
    HERMITIAN = auto()  # the diagonal's imaginary parts are read, and written, as zero


class Band(NamedTuple):
    """How many diagonals are stored below and above the main one. No other element is read or written."""

    below: int
    above: int


class Packing(Enum):
    """A triangle without gaps. Packed storage has no use for strides."""

    COLUMNS = auto()
    ROWS = auto()


class Matrix(NamedTuple):
    """Element (i, j) is `i * row_stride + j * column_stride` elements from `address`.

    Strides may be zero or negative. BLAS's band storage is a choice of address and strides.
    """

    address: int
    element: Element
    rows: int
    columns: int
    row_stride: int
    column_stride: int
    batch_stride: int = 0  # in elements
    pointers: int = 0  # or the batch is an array of pointers in device memory, and `address` is added to each
    conjugated: bool = False
    structure: Structure = Structure.GENERAL
    band: Band | None = None
    packing: Packing | None = None

    def transposed(self) -> "Matrix":
        return self._replace(
            rows=self.columns,
            columns=self.rows,
            row_stride=self.column_stride,
            column_stride=self.row_stride,
            band=self.band and Band(self.band.above, self.band.below),
            packing=self.packing and (Packing.ROWS if self.packing is Packing.COLUMNS else Packing.COLUMNS),
        )


class Stored(NamedTuple):
    """A factor in device memory, which is read when the work runs. It may differ by row or by batch."""

    address: int
    element: Element
    conjugated: bool = False
    row_stride: int = 0
    batch_stride: int = 0


Factor = complex | Stored  # a term whose factor is zero is not read, so its NaNs do not spread


class Activation(Enum):
    RELU = auto()
    GELU = auto()  # the approximation with tanh
    RELU_GRADIENT = auto()  # the result is multiplied by the derivative at `auxiliary`
    GELU_GRADIENT = auto()


class Epilogue(NamedTuple):
    """What cuBLASLt does to a product before it is rounded to the result's type, in this order."""

    bias: Matrix | None = None  # of the result's shape, with a stride of zero
    activation: Activation | None = None
    # The activation's input: written by a forward one, and read by a gradient. For ReLU it is a bit for each
    # element, set where the input is positive, and its strides count bits.
    auxiliary: Matrix | None = None


class Product(NamedTuple):
    """d = alpha a b + beta c. `d` may be `c`; the inner size may be zero."""

    compute: Element
    alpha: Factor
    a: Matrix
    b: Matrix
    beta: Factor
    c: Matrix
    d: Matrix
    batch: int = 1
    epilogue: Epilogue | None = None


class Sum(NamedTuple):
    """d = alpha a + beta b, by element; `d` may be either. Without `b`, a factor of one copies the bits."""

    compute: Element
    alpha: Factor
    a: Matrix
    beta: Factor
    b: Matrix | None
    d: Matrix
    batch: int = 1


class Scaling(NamedTuple):
    """d = a b, by element; `d` may be `a`."""

    a: Matrix
    b: Matrix
    d: Matrix


class Triangular(NamedTuple):
    """x = alpha t x in place, or with `solve` the inverse of t. `t` is square, with a band on one side."""

    solve: bool
    alpha: Factor
    t: Matrix
    x: Matrix
    batch: int = 1


class Mixing(NamedTuple):
    """(x, y) = (xx x + xy y, yx x + yy y) by element, in place: a rotation."""

    compute: Element
    x: Matrix
    y: Matrix
    factors: tuple[Factor, Factor, Factor, Factor]  # xx, xy, yx, yy
    negate_yx: bool = False


class Swap(NamedTuple):
    x: Matrix
    y: Matrix


class Fold(Enum):
    DOT = auto()
    NORM = auto()  # without needless overflow or underflow
    ABSOLUTE_SUM = auto()  # here and below, a complex number's size is |real| + |imaginary|
    LARGEST = auto()  # the first such index, from 1
    SMALLEST = auto()


class Reduction(NamedTuple):
    """Of vectors that are not empty. The result goes to memory that the device reaches."""

    fold: Fold
    compute: Element
    x: Matrix
    y: Matrix | None
    result: int
    result_element: Element


Problem = Product | Sum | Scaling | Triangular | Mixing | Swap | Reduction


class Call(NamedTuple):
    """The standard routine that some problems came from, for a library that has it by name.

    The arguments are cuBLAS's, in its order, without the handle: enums are ints, factors are `Factor`s, and a
    result's address is one that the device reaches.
    """

    routine: str  # in lower case and without a suffix, as "sgemv", "icamax" or "zdscal"
    arguments: dict[str, Factor]  # by cuBLAS's names, in lower case
