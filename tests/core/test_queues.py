"""One thread may destroy a context while another, for a pool or a mapping, looks at its queues."""

from unittest.mock import Mock

import pytest

from zluda_py.core.queues import Queues


@pytest.mark.parametrize("look", ["idle", "synchronize"])
def test_queues_outlast_a_look_at_them(look):
    queues = Queues(Mock(create_queue=lambda *_: Mock()))
    first, second = queues.legacy.queue, queues.take(high_priority=False).queue
    getattr(first, look).side_effect = lambda: queues.destroy() or True
    for _ in range(2):
        getattr(queues, look)()
        assert [call[0] for call in second.method_calls] == [look, "destroy"]
