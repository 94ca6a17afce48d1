"""`cvt`"""

import numpy as np

from sweep_tests.formats import FORMATS, Column, element, extend, is_signed, join, lanes, limits, width
from sweep_tests.forms import Form
from sweep_tests.oracle import exact
from sweep_tests.oracle.floating import read, rounding_of, write
from sweep_tests.oracle.rules import rule

_TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
_SCALES = np.append(np.ldexp(1.0, np.arange(-127, 128)), np.nan)  # what each code of ue8m0 stands for


@rule("cvt")
def convert(form: Form, *sources: Column) -> Column:
    if "pack" in form:
        return _pack(form, *sources)
    to, source = form.types
    if source == "ue8m0x2":
        return write(form, _SCALES[lanes(sources[0], source)])
    if element(source) not in FORMATS:
        return _from_integer(form, extend(sources[0], width(source), is_signed(source)))
    rows = np.concatenate([read(x, source, "ftz" in form and source == "f32") for x in reversed(sources)])
    if whole := form.choice(" ".join(_TO_WHOLE)):
        rows = _TO_WHOLE[whole](rows)
    if to == "ue8m0x2":
        return join([_to_scale(form, row) for row in rows], 8)
    return _to_float(form, rows) if element(to) in FORMATS else _to_integer(to, source, rows[0])


def _from_integer(form: Form, numbers: Column) -> Column:
    to = form.types[0]
    if to not in FORMATS:
        return numbers.astype(object).clip(*limits(to)) if "sat" in form else numbers
    high, low = (numbers >> 32).astype(float), (numbers % 2**32).astype(float)
    return write(form, exact.fused(FORMATS[to], rounding_of(form), high, 2.0**32, low)[None])


def _to_float(form: Form, rows: Column) -> Column:
    format = FORMATS[element(form.types[0])]
    rows = exact.convert(format, rounding_of(form), rows)
    if "satfinite" in form:
        rows = rows.clip(-format.largest, format.largest)
    if not format.has_nan:
        rows = np.where(np.isnan(rows), format.largest, rows)
    return write(form, rows, "ftz" in form and form.types[0] == "f32")


def _to_integer(to: str, source: str, whole: Column) -> Column:
    numbers = np.array(list(map(int, np.nan_to_num(whole).clip(-(2.0**65), 2.0**65).tolist())), object)
    numbers = numbers.clip(*limits(to))
    if source == "f64" or width(to) == 64:
        numbers[np.isnan(whole)] = 1 << (width(to) - 1)
    return numbers


def _to_scale(form: Form, values: Column) -> Column:
    scales = _SCALES[:-1]
    if "rp" in form:
        codes = np.searchsorted(scales, abs(values))
    else:
        codes = np.searchsorted(scales, abs(values), side="right") - 1 + np.isinf(values)
    return np.where(np.isnan(values), 255, codes.clip(0, 254 if "satfinite" in form else 255))


def _pack(form: Form, a: Column, b: Column, c: Column | None = None) -> Column:
    to = form.types[0]
    packed = join([extend(x, 32, signed=True).clip(*limits(to)) for x in (b, a)], width(to))
    return packed if c is None else packed | c << 2 * width(to)
