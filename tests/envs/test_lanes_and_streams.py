import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from scipy import stats
from worlds import FALSE_ALARM, assert_uniform

from handaxe.envs.compiler import lanes
from handaxe.envs.streams import below, bits_at, lane_bits, new_stream, next_bits, two_units, unit

pytestmark = pytest.mark.kernels


def test_lanes_compute_what_numpy_does():
    @numba.njit
    def compute(x, n, out):
        first, whole = lanes.load(x, 3), lanes.load(n, 0)
        lanes.store(out, (0, 0), lanes.where(~(whole < 0) | (first > 1), 2 - first / 3, -1))
        lanes.store(out, (1, 0), lanes.minimum(lanes.maximum(whole * 3, -4), 9))
        lanes.store(out, (2, 0), lanes.gather(x, whole & 7 ^ 1))
        lanes.store(out, (3, 0), lanes.power(lanes.exp(first), 1.5) + lanes.log(first * first))
        bits = lanes.as_bits(whole > 2)
        return lanes.total(whole), bits, lanes.count_bits(bits), lanes.lowest_bit(bits)

    x, n, out = np.linspace(-2, 2, 20), np.arange(-8, 8, dtype=np.int32), np.zeros((4, 16))
    assert compute(x, n, out) == (-8, 0b11111 << 11, 5, 11)
    first = x[3:19]
    expected = [
        np.where((n >= 0) | (first > 1), 2 - first / 3, -1),
        np.clip(n * 3, -4, 9),
        x[n & 7 ^ 1],
        np.exp(first) ** 1.5 + np.log(first**2),
    ]
    np.testing.assert_allclose(out, expected, rtol=1e-14)


@pytest.mark.skipif(numba.config.BOUNDSCHECK != 1, reason="runs in the pass with bounds checks")
def test_bounds_checks_reach_the_last_lane():
    total = numba.njit(lambda array, start: lanes.total(lanes.load(array, start)))
    assert total(np.ones(17), 1) == 16
    with pytest.raises(IndexError):
        total(np.ones(17), 2)


def test_streams_are_splitmix64_and_uniform():
    @numba.njit
    def draw(stream, words, numbers):
        key = stream[0]
        for index in range(words.shape[1]):
            words[0, index] = bits = next_bits(stream)
            words[1, index] = bits_at(key, np.uint64(index + 1))
            numbers[0, index], numbers[1, index] = two_units(bits)
            numbers[2, index], numbers[3, index] = unit(bits), below(bits, 3 * 2**30)
        for start in range(0, words.shape[1], lanes.WIDTH):
            lanes.store(words, (2, start), lane_bits(key, start + 1))

    words, numbers = np.zeros((3, 64_000), np.uint64), np.zeros((4, 64_000))
    draw(np.zeros(1, np.uint64), words, numbers)
    assert words[0, 0] == 0xE220A8397B1DCDAF  # the generator's first output from state 0
    assert (words == words[0]).all()
    draw(new_stream(1), words, numbers)
    assert_uniform(np.histogram2d(numbers[0], numbers[1], bins=10, range=[(0, 1)] * 2)[0])
    assert stats.kstest(numbers[2], "uniform").pvalue > FALSE_ALARM
    assert_uniform(np.bincount((numbers[3] % 3).astype(int)))


@pytest.fixture
def call_kernel(tmp_path):
    """Run a user's kernel, whose building block is in a second file, in a new process."""
    (tmp_path / "caller.py").write_text(
        "from handaxe.envs.compiler.kernels import kernel\n"
        "from callee import number\n"
        "@kernel\ndef call(): return number()\n"
    )

    def run(number, **variables):
        (tmp_path / "callee.py").write_text(
            "from handaxe.envs.compiler.kernels import inline\n"
            f"@inline\ndef number(): return {number}\n"
        )
        script = "from caller import call; print(call(), len(call.stats.cache_hits))"
        environment = os.environ | dict.fromkeys(["PYTHONPATH", "NUMBA_CACHE_DIR"], str(tmp_path))
        environment |= variables
        printed = subprocess.check_output([sys.executable, "-B", "-c", script], env=environment)
        result, loaded = map(int, printed.split())
        return result, "loaded" if loaded else "compiled"

    return run


def test_the_cache_notices_an_edit_in_another_file_and_its_own_damage(call_kernel, tmp_path):
    assert [call_kernel(1), call_kernel(22)] == [(1, "compiled"), (22, "compiled")]
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:-50])
    assert [call_kernel(22), call_kernel(22)] == [(22, "compiled"), (22, "loaded")]


def test_a_kernel_runs_where_no_cache_can_be_written(call_kernel, tmp_path):
    # A file in a folder's place stops even root.
    (tmp_path / "blocked").touch()
    places = {"NUMBA_CACHE_DIR": str(tmp_path / "blocked" / "cache")}
    assert call_kernel(3, **places) == (3, "compiled")
