"""What only a real card can show. The GPU workflow runs these."""

import pytest

from tests.backends.cards.machine import write_matrix

pytestmark = pytest.mark.gpu
WORKS = """
import cupy, torch
assert cupy.cuda.runtime.getDeviceCount() == torch.cuda.device_count() == 1
assert (cupy.eye(2) @ cupy.ones(2)).tolist() == (torch.eye(2).cuda() @ torch.ones(2).cuda()).tolist() == [1, 1]
"""
ASKS = "import os, torch\nassert torch.cuda.is_available() == (os.environ['COMPATGRID_DEVICE'] == 'cuda')"


def test_real_torch_and_cupy_on_a_real_card(cli, backend):
    cli.add_public_index()
    stack = {"torch": ["2.7.1"], "cuda": ["12.6"], "cupy": ["13.6.0"]}
    write_matrix(
        cli,
        works=(WORKS, stack),
        only_asks=(ASKS, stack),
        cpu=(ASKS, {**stack, "device": ["cpu"]}),
        stub=(ASKS, {**stack, "device": ["stub"]}),
    )
    result = cli("run", "--json")
    assert result.by("scenario") == {"works": "pass", "only_asks": "error", "cpu": "pass", "stub": "pass"}
    assert "ran on the CPU" in result.by("scenario", "reason")["only_asks"]
    assert result.by("scenario", "gpu")["works"]["card"]
    assert result.by("scenario", "gpu")["works"]["cuda"] == "12.6"
