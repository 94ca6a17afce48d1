"""Legal PTX that we do not translate, by the feature that it belongs to."""

_BY_OPCODE = {
    "mapa": "clusters",
    "getctarank": "clusters",
    "clusterlaunchcontrol": "clusters",
    "multimem": "multicast memory",
    "tensormap": "tensor maps",
    "wgmma": "warpgroup matrix instructions",
    "clmad": "carry-less multiplication",
    "fabric": "fabric memory",
    "spcompress": "sparse compression",
    "spdecompress": "sparse compression",
    "tcgen05": "fifth-generation tensor cores",
}
_BY_MODIFIER = {
    ("tex", "2dms"): "multisample textures",
    ("tex", "a2dms"): "multisample textures",
    ("txq", "force_unnormalized_coords"): "samplers apart from their textures",
    ("barrier", "cluster"): "clusters",
    ("st", "async"): "clusters",
    ("red", "async"): "clusters",
    ("st", "bulk"): "bulk copies",
    ("cp", "bulk"): "bulk copies",
    ("fence", "mbarrier_init"): "clusters",
    ("fence", "tensormap::generic"): "tensor maps",
    ("applypriority", "bulk"): "bulk copies",
    ("mbarrier", "check_layout"): "mbarrier layouts",
    ("atom", "b128"): "128-bit atomics",
    ("mma", "block_scale"): "block scaling",
    ("mma", "kind::f8f6f4"): "matrices of 4-bit and 6-bit floats",
    **{
        (opcode, bits): "8-bit matrix moves"
        for opcode in ("ldmatrix", "stmatrix")
        for bits in ("b8", "b8x16")
    },
    ("cvt", "rs"): "stochastic rounding",
    ("fma", "oob"): "tensor maps",
}


def missing_feature(opcode: str, modifiers: tuple[str, ...]) -> str | None:
    by_modifier = (_BY_MODIFIER.get((opcode, modifier)) for modifier in modifiers)
    return _BY_OPCODE.get(opcode) or next(filter(None, by_modifier), None)
