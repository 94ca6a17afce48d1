"""Samples the choices that are written among a form's operands, too many to cross with every form."""

import re
import zlib
from dataclasses import replace

from sweep_tests.forms import Form

_PARTS = ("", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1")


def _selectors(form: Form, draw: int) -> dict[str, str]:
    if not form.opcode.endswith(("2", "4")):
        merged = _PARTS[1 + draw // 49 % 6] if "d." in form.operands else ""
        return {"d": merged, "a": _PARTS[draw % 7], "b": _PARTS[draw // 7 % 7]}
    count = int(form.opcode[-1])
    prefix = ".h" if count == 2 else ".b"
    mask = 1 + draw % (2**count - 1)
    digits = "".join(str((draw >> 8 + 3 * place) % (2 * count)) for place in range(2 * count))
    written = "".join(str(lane) for lane in reversed(range(count)) if mask >> lane & 1)
    return {"d": prefix + written, "a": prefix + digits[:count], "b": prefix + digits[count:]}


def _sample(form: Form, draw: int) -> str:
    if form.is_video:
        selectors = _selectors(form, draw)
        return re.sub(r"\b([dab])\b(\.\w+)?", lambda name: name[1] + selectors[name[1]], form.operands)
    return form.operands.replace("r", "!r") if form.opcode in ("set", "setp") and draw % 2 else form.operands


def variants(form: Form, samples: int) -> list[Form]:
    draws = [zlib.crc32(zlib.crc32(f"{form} {index}".encode()).to_bytes(4) * 2) for index in range(samples)]
    if form.opcode == "lop3":
        tables = (
            range(256) if "p" not in form.destinations else [0, 0x80, 0x96, *(draw % 256 for draw in draws)]
        )
        operands = [form.operands.replace("0", str(table)) for table in tables]
    else:
        operands = [form.operands] * form.is_video + [_sample(form, draw) for draw in draws]
    return [replace(form, operands=text) for text in dict.fromkeys(operands)]
