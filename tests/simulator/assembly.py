"""Runs snippets of assembly in one wave, and gives what each lane then holds in %0."""

import struct

import numpy as np

from tests.simulator.harness import Module

INF, NAN = float("inf"), float("nan")
BEFORE = 0xDDDDCCCC  # what the destination holds
LANE = "(u32)threadIdx.x"

# A snippet has the sources %1 to %3, an address in %4 and these registers. LDS has MEMORY_BYTES, and so has
# the memory at the address, which is zeroed and the snippet's own.
CLOBBERS = [*(f"{file}{number}" for file in "sv" for number in range(20, 28)), "vcc", "scc", "memory"]
MEMORY_BYTES = 1024


def halves(low, high):
    return struct.unpack("I", struct.pack("ee", low, high))[0]


def low_half(value):
    return BEFORE & 0xFFFF0000 | halves(value, 0)


def word(value):
    """A Python float stands for an f32."""
    return struct.unpack("I", struct.pack("f", value))[0] if isinstance(value, float) else value & 0xFFFFFFFF


def _statement(row, assembly, sources, clobbers):
    text = f"{assembly}\ns_waitcnt 0".replace("\n", "\\n")
    values = [source if source == LANE else f"{word(source)}u" for source in [*sources, 0, 0, 0][:3]]
    inputs = ", ".join([*(f'"v"({value})' for value in values), f'"s"(memory + {row * MEMORY_BYTES})'])
    return f"""result = {BEFORE};
        asm volatile("{text}" : "+&v"(result) : {inputs} : {", ".join(f'"{name}"' for name in clobbers)});
        out[{row} * blockDim.x + threadIdx.x] = result;
    """


def run_snippets(target, snippets):
    """Each is assembly and its sources: numbers, or LANE."""
    lanes, clobbers = (64, [*CLOBBERS, "a0", "a1", "a2"]) if target.startswith("gfx9") else (32, CLOBBERS)
    body = "".join(_statement(row, *snippet, clobbers) for row, snippet in enumerate(snippets))
    out, memory = (
        np.zeros((len(snippets), lanes), np.uint32),
        np.zeros(len(snippets) * MEMORY_BYTES, np.uint8),
    )
    module = Module(f"KERNEL all(u32 *out, u8 *memory) {{ u32 result; {body} }}", target=target)
    module.run("all", 1, lanes, out, memory, shared=MEMORY_BYTES)
    return out.tolist()
