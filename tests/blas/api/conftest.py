import pytest

from tests.blas.api.client import Client


@pytest.fixture(scope="session")
def blas_clients():
    started = {}
    yield started
    for client in started.values():
        client.close()


@pytest.fixture
def client(device, blas_clients):
    return blas_clients.setdefault(device, Client(device))
