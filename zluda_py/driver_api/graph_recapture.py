"""The part of Stream Management that captures a graph's work again."""

import ctypes
from collections.abc import Callable

from zluda_py.core.capture_rules import CaptureMode
from zluda_py.core.graphs.graph import Graph, Node
from zluda_py.core.graphs.recapture import Approval, Recapture, RecaptureStatus
from zluda_py.core.graphs.work import Work
from zluda_py.driver_api.graph_nodes import CUgraphNodeParams
from zluda_py.driver_api.library import AnyStream, driver
from zluda_py.shim import Address, Int

Callback = Callable[[Address, Address, Address, Address, Int], Int]


def approval_by(callback: Callback, user_data: int, struct: type[CUgraphNodeParams]) -> Approval:
    def approve(node: Node, work: Work, status: RecaptureStatus) -> bool:
        old, new, keeper = struct(), struct(), Node(node.graph, node.id, work)
        old.describe(node.work, node)
        new.describe(work, keeper)
        return not callback(user_data, node.handle, ctypes.addressof(old), ctypes.addressof(new), status)

    return approve


@driver.export()
def cuStreamBeginRecaptureToGraph(
    stream: AnyStream, mode: CaptureMode, graph: Graph, callback: Callback | None, user_data: Address
) -> None:
    Recapture(stream, mode, graph, approval_by(callback, user_data, CUgraphNodeParams) if callback else None)
