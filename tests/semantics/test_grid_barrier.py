"""The barrier at work is in tests/clients/numba_program.py."""

import pytest

from tests.support.launcher import DriverError

DECLARATIONS = """
.extern .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope);
.extern .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
"""


def test_it_fails_a_launch_that_is_not_cooperative(gpu):
    body = "call (%rd1), cudaCGGetIntrinsicHandle, (1); call (%r3), cudaCGSynchronize, (%rd1, 0);"
    with pytest.raises(DriverError, match="LAUNCH_FAILED"):
        gpu.run(body, before=DECLARATIONS, grid=2)
