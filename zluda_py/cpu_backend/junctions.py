"""Labels at which a warp's states meet, with the phis that this takes."""

from collections.abc import Callable, Iterable

from zluda_py.cpu_backend.body import State
from zluda_py.cpu_backend.vectors import VectorBuilder
from zluda_py.kernel_ir.nodes import Node
from zluda_py.llvm_ir import Operand

Key = Node | int


class Junction:
    def __init__(self, code: VectorBuilder, label: str) -> None:
        self.label = label
        self._code = code
        self._arrivals: list[tuple[str, State]] = []
        self._phis: list[tuple[int, Key, int, Operand]] = []

    @property
    def is_reached(self) -> bool:
        return bool(self._arrivals)

    def arrive(self, state: State) -> str:
        """Notes that the current block jumps here, and gives the label."""
        self._arrivals.append((self._code.current_label, dict(state)))
        return self.label

    def start(
        self, keys: Iterable[Key], types: Callable[[Key], list[str]], carried: Callable[[Key], bool]
    ) -> State:
        """Gives the state here. A back edge may yet bring new values for the `carried` keys."""
        code = self._code
        code.start_block(self.label)
        code.forget()
        state: State = {}
        for key in keys:
            values = {arrival.get(key) for _, arrival in self._arrivals}
            if len(values) > 1 or carried(key):
                state[key] = tuple(self._reserve_phi(key, part, type) for part, type in enumerate(types(key)))
            elif value := values.pop():
                state[key] = value
        return state

    def finish(self) -> None:
        """Writes the phis, once every arrival is known."""
        for line, key, part, phi in self._phis:
            # A place that a path knows nothing of has no lanes; a variable has nothing that will be read.
            absent = "0" if isinstance(key, int) else "undef"
            incoming = ", ".join(
                f"[{state[key][part].text if key in state else absent}, %{label}]"
                for label, state in self._arrivals
            )
            self._code.lines[line] = f"  {phi.text} = phi {phi.type} {incoming}"

    def _reserve_phi(self, key: Key, part: int, type: str) -> Operand:
        phi = self._code.emit(type, "")
        self._phis.append((len(self._code.lines) - 1, key, part, phi))
        return phi
