"""Trains train.cu's transformer, and follows it with the reference."""

from pathlib import Path

import numpy as np
import pytest

from tests.programs.transformer import reference
from tests.programs.transformer.reference import POSITIONS, SEQUENCES, STEPS, VOCABULARY, WEIGHT_COUNT, named
from tests.support.blas_headers import blas_include
from tests.support.programs import succeed
from tests.support.toolchain import made_once, nvcc
from zluda_py import config

SOURCE = Path(__file__).with_name("train.cu")


@pytest.fixture(scope="module")
def program(shared_folder):
    def build(output):
        libraries = [f"-L{config.NATIVE_LIBRARIES}", "-l:libcublas.so.13", "-l:libcublasLt.so.13"]
        nvcc("-cudart=shared", f"-I{blas_include()}", SOURCE, *libraries, "-o", output)

    return made_once(shared_folder / "train_transformer", build)


@pytest.fixture(scope="module")
def given():
    """Weights, with no bias at zero and no gain at one; and sequences that count by fives."""
    random = np.random.default_rng(0)
    weights = random.normal(0, 0.2, WEIGHT_COUNT).astype(np.float32)
    for name, part in named(weights).items():
        part += name.endswith("gain")
    starts = random.integers(VOCABULARY, size=(STEPS, SEQUENCES, 1))
    return weights.astype(np.float64), (starts + 5 * np.arange(POSITIONS + 1)) % VOCABULARY


def test_the_references_gradients_are_those_of_its_loss(given):
    """An imaginary step gives a derivative to full precision."""
    weights, batches = given
    _, gradients = reference.loss_and_gradients(weights, batches[0])
    random = np.random.default_rng(1)
    for name, shape in reference.SHAPES.items():
        direction = np.zeros(WEIGHT_COUNT)
        named(direction)[name][...] = random.normal(size=shape)
        loss, _ = reference.loss_and_gradients(weights + 1e-30j * direction, batches[0])
        assert loss.imag / 1e-30 == pytest.approx(gradients @ direction, rel=1e-10), name


def test_training_follows_the_reference(device, program, given, tmp_path):
    weights, batches = given
    by_position = batches.transpose(0, 2, 1)
    (tmp_path / "given").write_bytes(np.float32(weights).tobytes() + np.int32(by_position).tobytes())
    succeed(device, program, tmp_path / "given", tmp_path / "results")
    results = np.fromfile(tmp_path / "results", np.float32)
    losses, gradients, final_weights = np.split(results, [STEPS, STEPS + WEIGHT_COUNT])

    expected_losses, expected_gradients, expected_weights = reference.train(weights, batches)
    for name, expected in named(expected_gradients).items():
        tolerance = 1e-5 * abs(expected).max()
        np.testing.assert_allclose(named(gradients)[name], expected, rtol=0, atol=tolerance, err_msg=name)
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-5)
    # A step moves most weights by about the learning rate, which is four hundred times this.
    np.testing.assert_allclose(final_weights, expected_weights, rtol=0, atol=5e-5)
    assert losses[-1] < 0.7 * losses[0]
