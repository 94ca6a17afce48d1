"""Legal PTX that we do not translate, by the feature that it belongs to."""

_BY_OPCODE = {
    "mapa": "clusters",
    "getctarank": "clusters",
    "clusterlaunchcontrol": "clusters",
    "multimem": "multicast memory",
    "tensormap": "tensor maps",
    "wgmma": "warpgroup matrix instructions",
    "tcgen05": "fifth-generation tensor cores",
    **dict.fromkeys(("mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"), "matrix instructions"),
    **dict.fromkeys(
        ("tex", "tld4", "txq", "istypep", "suld", "sust", "sured", "suq"), "textures and surfaces"
    ),
    **dict.fromkeys(("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vmad", "vset"), "video"),
    **{f"v{op}{n}": "video" for op in ("add", "sub", "avrg", "absdiff", "min", "max", "set") for n in (2, 4)},
    "mbarrier": "mbarrier",
}
_BY_MODIFIER = {
    ("barrier", "cluster"): "clusters",
    ("st", "async"): "clusters",
    ("red", "async"): "clusters",
    ("st", "bulk"): "bulk copies",
    ("cp", "bulk"): "bulk copies",
    ("cp", "mbarrier"): "mbarrier",
    ("atom", "b128"): "128-bit atomics",
    ("cvt", "rs"): "stochastic rounding",
    ("fma", "oob"): "tensor maps",
}


def missing_feature(opcode: str, modifiers: tuple[str, ...]) -> str | None:
    by_modifier = (_BY_MODIFIER.get((opcode, modifier)) for modifier in modifiers)
    return _BY_OPCODE.get(opcode) or next(filter(None, by_modifier), None)
