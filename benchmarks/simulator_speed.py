"""How many wave-instructions a second the simulator executes: `python -m benchmarks.simulator_speed`.

Each kernel is a loop written in assembly, so its instruction count is known exactly. It runs as one
work-group, hence on one core, and the figure is for CPU time, the best of three runs.
"""

import time

from tests.simulator.harness import Module, check, hip, start

WAVES = 8
ITERATIONS = 50_000
LOOP_INSTRUCTIONS = 3

# In the bodies, %0 is a lane's address in global memory and %1 its address in LDS.
BODIES = {
    "scalar": ["s_add_u32 s20, s20, 3", "s_lshl_b32 s21, s20, 2", "s_and_b32 s21, s21, s20"] * 4,
    "integer": [
        "v_add_nc_u32 v20, v21, v20",
        "v_lshlrev_b64 v[22:23], 2, v[20:21]",
        "v_cmp_lt_u32 vcc_lo, v20, v22",
        "v_cndmask_b32 v21, v22, v23, vcc_lo",
    ]
    * 3,
    "f32": ["v_fma_f32 v20, v21, 0.5, 1.0", "v_mul_f32 v21, 0.5, v20", "v_add_f32 v21, v21, v20"] * 4,
    "f64": ["v_fma_f64 v[20:21], v[22:23], 0.5, 1.0", "v_mul_f64 v[22:23], v[20:21], 0.5"] * 6,
    "f16": ["v_pk_fma_f16 v20, v21, 0.5, 1.0", "v_mul_f16 v21, 0.5, v20"] * 6,
    "lds": ["ds_load_b32 v20, %1", "ds_store_b32 %1, v20"] * 6,
    "global": ["global_load_b32 v20, %0, off", "global_store_b32 %0, v20, off"] * 6,
}


def kernel(name: str, body: list[str]) -> str:
    loop = [f"s_mov_b32 s22, {ITERATIONS}", "1:", *body]
    loop += ["s_sub_u32 s22, s22, 1", "s_cmp_lg_u32 s22, 0", "s_cbranch_scc1 1b"]
    text = "\\n".join(loop)
    return f"""KERNEL loop_{name}(u32 *memory) {{
        asm volatile("{text}" :: "v"(memory + threadIdx.x), "v"(4 * threadIdx.x)
                     : "s20", "s21", "s22", "v20", "v21", "v22", "v23", "vcc", "scc", "memory");
    }}"""


def main() -> None:
    started = time.perf_counter()
    start()
    memory = int(check(hip.hipMalloc(4 * 32 * WAVES)))
    check(hip.hipMemset(memory, 0, 4 * 32 * WAVES))
    check(hip.hipDeviceSynchronize())
    print(f"HIP's start-up, to the end of its first kernel: {time.perf_counter() - started:.2f} s")

    module = Module("\n".join(kernel(name, body) for name, body in BODIES.items()))

    def seconds(name: str) -> float:
        before = time.process_time()
        module.launch(f"loop_{name}", 1, 32 * WAVES, memory, shared=4 * 32 * WAVES)
        check(hip.hipDeviceSynchronize())
        return time.process_time() - before

    for name, body in BODIES.items():
        executed = WAVES * ITERATIONS * (len(body) + LOOP_INSTRUCTIONS)
        rate = executed / min(seconds(name) for _ in range(3))
        print(f"{name:>8}: {rate / 1e6:6.1f} million wave-instructions a second")

    before = time.process_time()
    time.sleep(1)
    print(f"CPU time in one idle second: {1e3 * (time.process_time() - before):.1f} ms")


if __name__ == "__main__":
    main()
