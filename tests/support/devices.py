"""A pytest plugin that chooses the devices: it gives `device`, a value for `zluda-py run --device`."""

DEFAULT_DEVICES = ("cpu", "sim")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        action="append",
        metavar="cpu|hip|sim[:gfxN]",
        help="run the tests that take a device on this one; repeatable (default: cpu and sim)",
    )


def pytest_generate_tests(metafunc):
    is_fixed = any("device" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not is_fixed:
        extra = [name for mark in metafunc.definition.iter_markers("always_on") for name in mark.args]
        metafunc.parametrize("device", metafunc.config.getoption("--device") or [*DEFAULT_DEVICES, *extra])


def pytest_configure(config):
    config.addinivalue_line("markers", "always_on(*devices): runs on these too, in every run")
    config.addinivalue_line("markers", "needs_simulator: on AMD it holds only there, so `hip` leaves it out")


def pytest_collection_modifyitems(config, items):
    marked = (item for item in items if item.get_closest_marker("needs_simulator"))
    if left_out := [item for item in marked if item.callspec.params["device"] == "hip"]:
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]
