import functools

import pytest

from tests.blas.lt.client import Client


@pytest.fixture(scope="session")
def client_for():
    started = []

    @functools.cache
    def start(device):
        started.append(Client(device))
        return started[-1]

    yield start
    for client in started:
        client.close()


@pytest.fixture
def lt(device, client_for):
    return client_for(device)


@pytest.fixture
def host(client_for):
    """For what reaches no device."""
    return client_for("cpu")
