"""What each family of routines computes, by numpy. A function sets a `Trial` up, and runs it."""

import re

import numpy as np

from tests.blas.api.trial import BF16, C32, C64, F16, F32, F64, I8, I32

N, T, C = range(3)
LOWER, UPPER = LEFT, RIGHT = 0, 1
FAMILIES = {}


def family(pattern):
    """The pattern matches a name between its type's letters and its suffixes."""

    def register(function):
        FAMILIES[function.__name__] = (
            function,
            re.compile(rf"cublas(?:[SDCZH]|Cs|Zd|Sc|Dz|I[sdcz]?|HS[HS]|TS[TS])??(?i:{pattern})(_v2)?(_64)?"),
        )
        return function

    return register


def names_in(title, names):
    return [name for name in sorted(names) if FAMILIES[title][1].fullmatch(name)]


def op(trans, a):
    return a if trans == N else a.mT if trans == T else a.mT.conj()


def _operand(t, name, trans, rows, columns):
    return op(trans, t.matrix(name, *((rows, columns) if trans == N else (columns, rows))))


def _is_hermitian(t):
    return bool(re.match("cublas[CZ]h", t.name))


def _triangle(t, name, uplo, n, *, k=None, strict=False, adjust=lambda values: values):
    """In full storage, or packed if the header calls it AP, or in a band of `k` diagonals."""
    i, j = np.indices((n, n))
    distance = j - i if uplo == UPPER else i - j
    stored = (distance >= strict) & (distance <= (n if k is None else k))
    if k is not None:
        positions = (k if uplo == UPPER else 0) + i - j + j * t.leading(name, k + 1)
    elif f"ld{name}" in t.parameters:
        positions = i + j * t.leading(name, n)
    else:
        positions = i + (j * (j + 1) // 2 if uplo == UPPER else j * (2 * n - j - 1) // 2)
    return t.operand(name, np.where(stored, positions, -1), adjust)


def _band_width(t):
    return t.size("k", large=5) if "k" in t.parameters else None


def _real_diagonal(t, a):
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, a) if _is_hermitian(t) else a


def _symmetric(t, n, k=None):
    half = _real_diagonal(t, _triangle(t, "a", t.enum("uplo", LOWER, UPPER), n, k=k))
    return half + op(C if _is_hermitian(t) else T, half) * (1 - np.eye(n))


def _triangular(t, n, k=None):
    uplo, trans, unit = t.enum("uplo", LOWER, UPPER), t.enum("trans", N, T, C), t.enum("diag", 0, 1)
    well_conditioned = lambda values: values * np.where(np.eye(n), 4, 1 / max(n, 1))  # noqa: E731
    return op(trans, _triangle(t, "a", uplo, n, k=k, strict=unit, adjust=well_conditioned) + unit * np.eye(n))


def _real(kind):
    return {C32: F32, C64: F64}.get(kind, kind)


def _level1_types(t, choices=(F16, BF16, F32, F64, C32, C64), *, real_result=False):
    """Chooses the types of an Ex form."""
    if "Ex" in t.name:
        x = t.choose(choices)
        wide = F32 if x in (F16, BF16) else x
        t.types = dict.fromkeys(
            ("x", "y", "a", "b", "c", "s", "cs", "ab", "d1", "d2", "x1", "y1", "param"), x
        )
        t.types |= {"alpha": wide, "execution": wide, "result": _real(x) if real_result else x}
        t.arguments |= {f"{name}type": kind.code for name, kind in t.types.items()}


def _vectors(t, names, steps=(1, 2, -1, -3), **types):
    _level1_types(t, **types)
    n = t.size("n", large=3001, checked=False)
    return [t.vector(name, n, steps, zero_is_illegal=False) for name in names]


@family("axpy(ex)?")
def axpy(t):
    x, y = _vectors(t, "xy")
    t.run(y=t.scalar("alpha") * x + y)


@family("scal(ex)?")
def scal(t):
    (x,) = _vectors(t, "x", (1, 2, 3, -1))
    alpha = t.scalar("alpha")
    t.run(x=alpha * x if t.arguments["incx"] > 0 else x)


@family("copy(ex)?")
def copy(t):
    x, _ = _vectors(t, "xy")
    t.run(y=x)


@family("swap(ex)?")
def swap(t):
    x, y = _vectors(t, "xy")
    t.run(x=y, y=x)


def _reduce(t, value):
    t.scalars("result", [-7])
    t.illegal["result"] = 0
    t.run(result=value)


@family("dot[uc]?(ex)?")
def dot(t):
    x, y = _vectors(t, "xy")
    _reduce(t, ((x.conj() if "dotc" in t.name.lower() else x) * y).sum())


@family("(nrm2|asum|amax|amin)(ex)?")
def measure(t):
    (x,) = _vectors(t, "x", (1, 2, 3, -1), real_result=True)
    sizes = (abs(x.real) + abs(x.imag)).ravel()
    if not len(sizes) or t.arguments["incx"] < 0:
        _reduce(t, 0)
    elif "amax" in t.name or "amin" in t.name:
        _reduce(t, 1 + (sizes.argmax() if "amax" in t.name else sizes.argmin()))
    else:
        _reduce(t, sizes.sum() if "asum" in t.name.lower() else np.linalg.norm(x))


@family("rot(ex)?")
def rot(t):
    x, y = _vectors(t, "xy")
    c, s = t.scalar("c").real, t.scalar("s")
    t.run(x=c * x + s * y, y=c * y - s.conjugate() * x)


def _modified_rotation(flag, h11, h21, h12, h22):
    forms = {
        -2: [[1, 0], [0, 1]],
        -1: [[h11, h12], [h21, h22]],
        0: [[1, h12], [h21, 1]],
        1: [[h11, 1], [-1, h22]],
    }
    return np.array(forms[flag])


@family("rotm(ex)?")
def rotm(t):
    x, y = _vectors(t, "xy", choices=(F32, F64))
    h = _modified_rotation(*t.scalars("param", [t.choose((-2, -1, 0, 1)), *t.values("param", 4)]))
    t.illegal["param"] = 0
    t.run(x=h[0, 0] * x + h[0, 1] * y, y=h[1, 0] * x + h[1, 1] * y)


@family("rotg(ex)?")
def rotg(t):
    _level1_types(t, (F32, F64, C32, C64))
    t.types["c"] = _real(t.type_of("a"))
    scales = t.choose([(1, 8), (8, 1), (1, 0), (0, 1), (0, 0), (1e30, 1e30)])
    a, b = (t.scalars(name, t.values(name, 1) * scale)[0] for name, scale in zip("ab", scales, strict=True))
    t.scalar("c"), t.scalar("s")
    norm = np.hypot(abs(a), abs(b))
    if t.type_of("a").is_complex:
        r = a / abs(a) * norm if a else b
        t.run(a=r, c=abs(a) / norm if a else 0, s=np.conj(b / r) if a else 1)
    else:
        r = np.copysign(norm, max(b, a, key=abs))
        c, s = (a / r, b / r) if r else (1, 0)
        t.run(a=r, b=s if abs(a) > abs(b) or not r else 1 / c if c else 1, c=c, s=s)


@family("rotmg(ex)?")
def rotmg(t):
    """The result must zero y1, and keep the weighted inner product."""
    _level1_types(t, (F32, F64))
    cases = [
        (2, 3, 5, 1, 0),
        (2, 3, 1, 5, 1),
        (2, 3, 5, 0, -2),
        (1e9, 1e-9, 2, 3, -1),
        (1e-10, 1e17, 2, 3, -1),
    ]
    *given, flag = t.choose(cases)
    d1, d2, x1, y1 = (
        t.scalars(name, [each])[0] for name, each in zip(("d1", "d2", "x1", "y1"), given, strict=True)
    )
    t.scalars("param", [np.nan] * 5)
    t.illegal |= {"d1": 0, "y1": 0, "param": 0}
    new = t.run(d1=None, d2=None, x1=None, param=None)
    h, weights = _modified_rotation(*new["param"]), np.concatenate([new["d1"], new["d2"]])
    assert new["param"][0] == flag and np.isnan(new["param"]).sum() == {-2: 4, -1: 0}.get(flag, 2)
    assert ((weights > 4096**-2) & (weights < 4096**2)).all()
    tolerance = t.type_of("d1").tolerance
    assert (abs(h @ [x1, y1] - [new["x1"][0], 0]) <= tolerance * (abs(h) @ [x1, y1])).all()
    scaled = np.sqrt(weights)[:, None] * h / np.sqrt([d1, d2])
    assert np.allclose(scaled.T @ scaled, np.eye(2), rtol=0, atol=tolerance)


def _times_vector(t, a):
    x, y = t.vector("x", a.shape[2]), t.vector("y", a.shape[1])
    result = t.scalar("alpha") * a @ x + t.scalar("beta") * y
    t.run(y=result if x.size else y)


@family("gemv((strided)?batched)?")
def gemv(t):
    t.batched()
    _times_vector(t, op(t.enum("trans", N, T, C), t.matrix("a", t.size("m", large=70), t.size("n"))))


@family("gbmv")
def gbmv(t):
    m, n, below, above = t.size("m", large=70), t.size("n"), t.size("kl", large=9), t.size("ku", large=4)
    i, j = np.indices((m, n))
    positions = above + i - j + j * t.leading("a", below + above + 1)
    a = t.operand("a", np.where((i - j <= below) & (j - i <= above), positions, -1))
    _times_vector(t, op(t.enum("trans", N, T, C), a))


@family("(sy|he|sb|hb|sp|hp)mv")
def symv(t):
    _times_vector(t, _symmetric(t, t.size("n"), _band_width(t)))


@family("t[rbp][ms]v")
def trmv(t):
    n = t.size("n")
    a, x = _triangular(t, n, _band_width(t)), t.vector("x", n)
    t.run(x=np.linalg.solve(a, x) if "sv" in t.name else a @ x)


@family("ger[uc]?")
def ger(t):
    m, n = t.size("m", large=70), t.size("n")
    x, y = t.vector("x", m), t.vector("y", n)
    t.run(a=t.scalar("alpha") * x @ op(C if "gerc" in t.name else T, y) + t.matrix("a", m, n))


@family("(sy|he|sp|hp)r2?")
def syr(t):
    n, mirror = t.size("n"), C if _is_hermitian(t) else T
    alpha, x = t.scalar("alpha"), t.vector("x", n)
    # With no update, the diagonal's imaginary parts may be cleared or left.
    a = _triangle(t, "a", t.enum("uplo", LOWER, UPPER), n, adjust=lambda a: a if alpha else a.real)
    update = alpha * x @ op(mirror, t.vector("y", n) if "y" in t.parameters else x)
    if "y" in t.parameters:
        update = update + op(mirror, update)
    t.run(a=_real_diagonal(t, a + update))


# A and B, C, the scalars, and a cublasComputeType_t.
_GEMM_TYPES = [
    *[
        (F16, F16, F16, 64),
        (I8, I32, I32, 72),
        (BF16, BF16, F32, 68),
        (F16, F16, F32, 68),
        (I8, F32, F32, 68),
    ],
    *[(BF16, F32, F32, 69), (F16, F32, F32, 68), (F32, F32, F32, 77), (C32, C32, C32, 68)],
    *[(F64, F64, F64, 70), (C64, C64, C64, 71)],
]


def _gemm_types(t):
    if "atype" in t.parameters:
        choices = [
            each for each in _GEMM_TYPES if "computetype" in t.parameters or each[2] is t.type_of("alpha")
        ]
        inputs, result, scalars, compute = t.choose(choices)
        t.types = {"a": inputs, "b": inputs, "c": result, "alpha": scalars, "beta": scalars}
        t.arguments |= {"atype": inputs.code, "btype": inputs.code, "ctype": result.code}
        t.arguments |= {"computetype": compute, "algo": int(t.random.choice([-1, 0, 99]))}
        t.illegal |= {"computetype": 0, "algo": 50}


def _product(t):
    m, n, k = t.size("m", large=70), t.size("n"), t.size("k", large=41)
    a, b = (
        _operand(t, "a", t.enum("transa", N, T, C), m, k),
        _operand(t, "b", t.enum("transb", N, T, C), k, n),
    )
    return a @ b, t.matrix("c", m, n)


@family("gemm(3m)?((strided)?batched)?(ex)?")
def gemm(t):
    _gemm_types(t)
    t.batched()
    product, c = _product(t)
    t.run(c=t.scalar("alpha") * product + t.scalar("beta") * c)


@family("gemmGroupedBatched(ex)?")
def grouped(t):
    _gemm_types(t)
    t.on_device = False
    count, common, groups, results = 3, t.arguments, [], []
    alphas, betas = (t.scalars(name, t.values(name, count) * (t.twist != name)) for name in ("alpha", "beta"))
    common |= {"alpha_array": common["alpha"], "beta_array": common["beta"]}
    for alpha, beta in zip(alphas, betas, strict=True):
        t.arguments = {}
        t.batched("group_size")
        product, c = _product(t)
        groups.append(t.arguments)
        results.append(alpha * product + beta * c)
    t.arguments = common | {"group_count": count}
    for name in ("aarray", "barray", "carray"):
        t.arguments[name] = np.concatenate([group[name] for group in groups])
    for name in t.parameters:
        if name not in t.arguments:
            t.scalars(name, [group[name.removesuffix("_array")] for group in groups])
    t.illegal = {name: 0 for name, kind in t.parameters.items() if "*" in kind} | {"group_count": -1}
    t.run(c=results)


@family("(sy|he)mm")
def symm(t):
    side, m, n = t.enum("side", LEFT, RIGHT), t.size("m", large=70), t.size("n")
    a, b = _symmetric(t, n if side == RIGHT else m), t.matrix("b", m, n)
    t.run(c=t.scalar("alpha") * (b @ a if side == RIGHT else a @ b) + t.scalar("beta") * t.matrix("c", m, n))


@family("(sy|he)r2?kx?(3m)?(ex)?")
def syrk(t):
    t.types = {"a": C32, "c": C32}
    t.arguments |= {"atype": C32.code, "ctype": C32.code}
    mirror = C if _is_hermitian(t) else T
    n, k = t.size("n", large=70), t.size("k")
    if t.type_of("a").is_complex:
        trans = t.enum("trans", N, mirror)
        t.illegal["trans"] = T + C - mirror
    else:
        trans = t.enum("trans", N, T, C)
    a = _operand(t, "a", trans, n, k)
    update = t.scalar("alpha") * a @ op(mirror, _operand(t, "b", trans, n, k) if "b" in t.parameters else a)
    if "2k" in t.name:
        update = update + op(mirror, update)
    c = _triangle(t, "c", t.enum("uplo", LOWER, UPPER), n)
    t.run(c=_real_diagonal(t, update + t.scalar("beta") * c))


@family("tr[sm]m(batched)?")
def trsm(t):
    t.batched()
    side, m, n = t.enum("side", LEFT, RIGHT), t.size("m", large=70), t.size("n")
    a, b = _triangular(t, n if side == RIGHT else m), t.matrix("b", m, n)
    a = np.linalg.inv(a) if "trsm" in t.name else a
    result = t.scalar("alpha") * (b @ a if side == RIGHT else a @ b)
    if "c" in t.parameters and t.random.integers(2):
        t.matrix("c", m, n), t.spoil("c")
        t.run(c=result)
    else:
        t.arguments |= {"c": t.arguments["b"], "ldc": t.arguments["ldb"]}
        t.run(b=result)


@family("geam")
def geam(t):
    m, n = t.size("m", large=70), t.size("n")
    a, b = (
        _operand(t, "a", t.enum("transa", N, T, C), m, n),
        _operand(t, "b", t.enum("transb", N, T, C), m, n),
    )
    result = t.scalar("alpha") * a + t.scalar("beta") * b
    if t.twist in ("alpha", "beta"):
        t.spoil("a" if t.twist == "alpha" else "b")
        t.twist = None
    if t.arguments["transa"] == N and t.random.integers(2):
        t.arguments |= {"c": t.arguments["a"], "ldc": t.arguments["lda"]}
        t.run(a=result)
    else:
        t.matrix("c", m, n), t.spoil("c")
        t.run(c=result)


@family("dgmm")
def dgmm(t):
    side, m, n = t.enum("mode", LEFT, RIGHT), t.size("m", large=70), t.size("n")
    a, x = t.matrix("a", m, n), t.vector("x", n if side == RIGHT else m, zero_is_illegal=False)
    t.matrix("c", m, n), t.spoil("c")
    t.run(c=a * (x.mT if side == RIGHT else x))


@family("tpttr|trttp")
def packing(t):
    uplo, n = t.enum("uplo", LOWER, UPPER), t.size("n")
    full, packed = _triangle(t, "a", uplo, n), _triangle(t, "ap", uplo, n)
    t.run(**({"a": packed} if "tpttr" in t.name else {"ap": full}))
