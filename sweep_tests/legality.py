"""Asks ptxas which of a generous set of candidates are legal. Run it to rewrite legal_forms.txt."""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from sweep_tests.formats import width
from sweep_tests.forms import LEGAL_FORMS, OPERAND, Form, choices_of, form_of
from sweep_tests.kernels import header

TARGETS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120a")

_INTEGERS = "u8,u16,u32,u64,s8,s16,s32,s64"
_FLOATS = "f16,f16x2,bf16,bf16x2,tf32,f32,f32x2,f64"
_WHOLE = f"b8,b16,b32,b64,{_INTEGERS},u16x2,s16x2"
_ANY = f"pred,{_WHOLE},{_FLOATS}"
_CONVERTED = f"{_INTEGERS},f16,bf16,f32,f64"
_PACKED = "f16,bf16,f32,tf32,f16x2,bf16x2,e4m3x2,e5m2x2,e2m3x2,e3m2x2,e2m1x2,ue8m0x2"
_COMPARED = "b16,b32,b64,u16,u32,u64,s16,s32,s64,f16,f16x2,bf16,bf16x2,f32,f64"
_ROUNDING = "-,rn,rz,rm,rp"
_ORDER = "eq,ne,lt,le,gt,ge"
_RELATION = f"{_ORDER},lo,ls,hi,hs,equ,neu,ltu,leu,gtu,geu,num,nan"
_WORD = "u32,s32"
_SCALAR_VIDEO = (
    f"vadd,vsub,vabsdiff,vmin,vmax,vshl,vshr {_WORD} {_WORD} {_WORD} -,sat -,clamp,wrap",
    f"vset {_WORD} {_WORD} {_ORDER} -,sat",
)
_SIMD = ",".join(
    f"v{op}{count}" for count in (2, 4) for op in ("add", "sub", "avrg", "absdiff", "min", "max")
)
_ONE, _TWO, _THREE = "d, a", "d, a, b", "d, a, b, c"

CANDIDATES = (
    f"add,sub,addc,subc -,cc -,sat {_WHOLE} : {_TWO}",
    f"mul,mul24 -,lo,hi,wide -,sat {_WHOLE} : {_TWO}",
    f"mad,mad24,madc -,lo,hi,wide -,cc -,sat {_WHOLE} : {_THREE}",
    f"div,rem,min,max -,relu {_WHOLE} : {_TWO}",
    f"sad,min,max {_WHOLE} : {_THREE}",
    f"abs,neg -,ftz -,sat {_ANY} : {_ONE}",
    f"dp4a,dp2a -,lo,hi {_WORD} {_WORD} : {_THREE}",
    f"not,cnot,popc,clz,brev,bfind,mov -,shiftamt {_ANY} : {_ONE}",
    f"and,or,xor,shl,shr,copysign {_ANY} : {_TWO}",
    f"szext,bmsk -,clamp,wrap {_WHOLE} : {_TWO}",
    f"shf l,r -,clamp,wrap {_WHOLE} : {_THREE}",
    f"bfe,fns {_WHOLE} : {_THREE}",
    f"bfi {_WHOLE} : d, a, b, c, e",
    f"prmt {_WHOLE} -,f4e,b4e,rc8,ecl,ecr,rc16 : {_THREE}",
    f"lop3 {_WHOLE} : d, a, b, c, 0",
    f"lop3 and,or,xor {_WHOLE} : d|p, a, b, c, 0, r",
    "mov b16,b32,b64 : d, {a, b}",
    "mov b32,b64 : d, {a, b, c, e}",
    "mov b16,b32,b64 : {w, x}, a",
    "mov b32,b64 : {w, x, y, z}, a",
    f"add,sub,mul,div {_ROUNDING},approx,full -,ftz -,sat -,relu {_FLOATS} : {_TWO}",
    f"fma,mad {_ROUNDING} -,ftz -,sat -,relu {_FLOATS} : {_THREE}",
    f"add,sub {_ROUNDING} -,ftz -,sat f32 f16,bf16 : d, a, c",
    f"fma {_ROUNDING} -,ftz -,sat f32 f16,bf16 : {_THREE}",
    f"rcp,sqrt,rsqrt,sin,cos,lg2,ex2,tanh {_ROUNDING},approx -,ftz -,sat {_FLOATS} : {_ONE}",
    *(f"min,max -,ftz -,NaN -,xorsign -,abs -,relu {_FLOATS} : {given}" for given in (_TWO, _THREE)),
    f"testp finite,infinite,number,notanumber,normal,subnormal -,ftz {_FLOATS} : p, a",
    *(
        f"{opcode} {_RELATION} {logic} -,ftz {result} {_COMPARED} : {written}, a, b{third}"
        for opcode, result, written in (("setp", "", "p"), ("setp", "", "p|q"), ("set", _COMPARED, "d"))
        for logic, third in (("-", ""), ("and,or,xor", ", r"))
    ),
    f"selp {_ANY} : d, a, b, r",
    f"slct -,ftz {_ANY} u32,s32,s64,f16,f32,f64 : {_THREE}",
    f"cvt {_ROUNDING},rna,rni,rzi,rmi,rpi -,ftz -,sat -,relu,satfinite {_CONVERTED} {_CONVERTED} : {_ONE}",
    *(
        f"cvt {_ROUNDING},rna -,ftz,sat -,relu -,satfinite {_PACKED} {_PACKED} : {given}"
        for given in (_ONE, _TWO)
    ),
    f"cvt pack -,sat u2,s2,u4,s4,u8,s8,u16,s16 {_WORD} : {_TWO}",
    f"cvt pack -,sat u2,s2,u4,s4,u8,s8,u16,s16 {_WORD} b32 : {_THREE}",
    *(
        f"{start} {rest}"
        for start in _SCALAR_VIDEO
        for rest in (f": {_TWO}", f"add,min,max : {_THREE}", "-,add,min,max : d.b0, a, b, c")
    ),
    *(
        f"vmad {_WORD} {_WORD} {_WORD} -,po -,sat -,shr7,shr15 : d, {a}, {b}, {c}"
        for a in ("a", "-a")
        for b in ("b", "-b")
        for c in ("c", "-c")
    ),
    f"{_SIMD} {_WORD} {_WORD} {_WORD} -,sat -,add,min,max : {_THREE}",
    f"vset2,vset4 {_WORD} {_WORD} {_ORDER} -,sat -,add,min,max : {_THREE}",
)


def _statement(form: Form) -> str:
    types = form.sources | form.destinations
    return f"{form.name} {OPERAND.sub(lambda name: f'%r{width(types[name[0]])}', form.operands)};\n"


def _accepted(forms: list[Form], target: str, ptxas: str) -> list[Form]:
    """Some faults show only once the others are gone, so it asks until nothing is refused."""
    registers = ".reg .pred %r1; " + " ".join(f".reg .b{bits} %r{bits};" for bits in (8, 16, 32, 64, 128))
    opening = f"{header(target)}.entry k() {{ {registers}\n"
    with tempfile.TemporaryDirectory() as folder:
        while True:
            Path(folder, "k.ptx").write_text(opening + "".join(map(_statement, forms)) + "}\n")
            command = [ptxas, f"-arch={target}", "k.ptx"]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if run.returncode == 0:
                return forms
            refused = set(map(int, re.findall(r"line (\d+); (?:error|fatal)", run.stderr)))
            if not refused:
                raise RuntimeError(f"ptxas failed without naming a line: {run.stderr}")
            forms = [form for line, form in enumerate(forms, opening.count("\n") + 1) if line not in refused]


def _condense(rows: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Merges the rows that differ in one place only."""
    merged = list(rows)
    for place in reversed(range(max(map(len, merged)))):
        alike = defaultdict(list)
        for row in merged:
            alike[row[:place], row[place + 1 :]].append(row[place])
        merged = [(*before, ",".join(words), *after) for (before, after), words in alike.items()]
    return merged


def describe_legal_forms(ptxas: str = "ptxas") -> str:
    origins: dict[Form, tuple[int, tuple[str, ...]]] = {}
    for index, pattern in enumerate(CANDIDATES):
        for chosen, operands in choices_of(pattern):
            origins.setdefault(form_of(chosen, operands), (index, chosen))
    # Nothing that an older target has is gone from the newest.
    remaining = _accepted(list(origins), TARGETS[-1], ptxas)
    groups = defaultdict(list)
    for target in TARGETS:
        accepted = dict.fromkeys(_accepted(remaining, target, ptxas))
        remaining = [form for form in remaining if form not in accepted]
        for form in accepted:
            index, chosen = origins[form]
            groups[index, TARGETS.index(target), form.operands].append(chosen)
    lines = [
        f"{TARGETS[target]} {' '.join(word for word in row if word != '-')} : {operands}\n"
        for (_, target, operands), rows in sorted(groups.items())
        for row in _condense(rows)
    ]
    return "# Written by `python -m sweep_tests.legality`: the oldest target, then a pattern.\n" + "".join(
        lines
    )


if __name__ == "__main__":
    LEGAL_FORMS.write_text(describe_legal_forms())
