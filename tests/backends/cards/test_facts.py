import pytest

from compatgrid.backends.cards.listing import filter_visible, list_cards
from compatgrid.base.errors import Conflict
from compatgrid.cuda.cupy import distribution
from compatgrid.cuda.fit import builds, misfit
from compatgrid.cuda.toolkit import toolkit, toolkit_specs

BESIDE_TORCH = {"cupy-cuda13x": "14.2.0", "nvidia-cuda-runtime": "13.2.86", "cuda-toolkit": "13.2.2"} | {
    f"nvidia-{name}": "12" for name in ("cublas", "cufft", "cusolver", "cusparse")
}


@pytest.mark.parametrize(
    ("cuda", "value", "as_of", "name"),
    [
        ("9.2", "7.8.0", "today", "cupy-cuda92"),
        ("10.0", "latest", "today", "cupy-cuda100"),
        ("11.1", "12.3.0", "today", "cupy-cuda111"),
        ("11.2", "10.6.0", "today", "cupy-cuda112"),
        ("11.2", "11.0.0", "today", "cupy-cuda11x"),
        ("11.6", "10.*", "today", "cupy-cuda116"),
        ("11.6", "latest", "2022-06-01", "cupy-cuda116"),
        ("11.6", "latest", "release", "cupy-cuda11x"),
        ("11.8", "latest", "today", "cupy-cuda11x"),
        ("12.10", "pre", "today", "cupy-cuda12x"),
        ("13.0", "14.0.0", "today", "cupy-cuda13x"),
        ("14.1", "latest", "today", "cupy-cuda14x"),
        ("12.6", "./cupy", "today", "cupy"),
        ("12.6", "https://example.test/cupy_cuda12x-14.0.0-py3-none-any.whl", "today", "cupy-cuda12x"),
    ],
)
def test_cuda_picks_the_cupy(cuda, value, as_of, name):
    assert distribution("cupy", cuda, value, as_of) == name
    assert distribution("torch", cuda, value, as_of) == "torch"


@pytest.mark.parametrize(
    ("device", "cuda", "versions", "release"),
    [
        ("stub", None, {"cupy-cuda92": "7.8.0"}, "9.2"),
        ("cuda", None, {"cupy-cuda11x": "13.6.0"}, "11.8"),
        ("cuda", None, {"cupy-cuda12x": "12.3.0"}, "12.1"),
        ("cuda", None, {"cupy-cuda14x": "16.0.0"}, "14.0"),
        ("cuda", None, {"cupy-cuda12x": "13.6.0", "nvidia-cuda-runtime-cu12": "12.8.90"}, "12.8"),
        ("cuda", None, {"cupy-cuda12x": "14.0.0", "nvidia-cuda-runtime": "13.0.96", "cuda-toolkit": "13.0.2"}, "12.9"),
        ("cuda", None, {"cupy-cuda13x": "14.0.0", "nvidia-cuda-runtime": "13.0.96", "cuda-toolkit": "13.0.2"}, None),
        ("cuda", None, BESIDE_TORCH, "13.2"),
        ("cuda", None, BESIDE_TORCH | {"nvidia-curand": "10"}, None),
        ("cuda", None, {"torch": "2.5.0"}, None),
        ("cpu", None, {"cupy-cuda100": "7.8.0"}, None),
        ("cpu", "12.6", {}, "12.6"),
    ],
)
def test_the_toolkit_is_the_axis_or_what_cupy_needs(device, cuda, versions, release):
    assert toolkit(device, cuda, versions) == release


def test_the_toolkit_comes_whole_until_12_and_then_in_parts():
    assert toolkit_specs("stub", "11.8", {}) == ("cudatoolkit 11.8.*",)
    assert {"cuda-version 12.0.*", "cuda-nvrtc", "libcublas"} <= set(toolkit_specs("stub", "12.0", {}))


def test_a_cupy_for_another_cuda_is_a_conflict():
    with pytest.raises(Conflict, match=r"cupy-cuda11x is not built for CUDA 11\.1, which needs cupy-cuda111"):
        toolkit("cuda", "11.1", {"cupy-cuda11x": "12.0.0"})


@pytest.mark.parametrize(
    ("cuda", "torch", "capability", "driver", "words"),
    [
        (None, "1.9.0", "7.5", "580.1", None),  # 7.0's code runs on a T4
        (None, "1.12.1", "8.0", "580.1", "3.7, 5.0, 6.0, 7.0, not 8.0"),
        (None, "1.9.0+cu111", "8.0", "580.1", None),
        (None, "2.0.1", "8.9", "580.1", None),
        (None, "2.0.1", "9.0", "580.1", "not 9.0"),
        (None, "2.1.0rc1", "9.0", "580.1", None),
        (None, "2.8.0", "6.0", "580.1", "not 6.0"),
        (None, "2.11.0", "7.5", "575.57.08", "needs driver 580 or newer"),
        (None, "2.5.0+cpu", "7.5", "580.1", "without CUDA"),
        (None, "3.0.0", "3.7", "410.48", None),
        ("9.2", None, "7.5", "580.1", None),
        ("10.0", None, "8.0", "580.1", "3.0 to 7.5, not 8.0"),
        ("11.2", None, "8.9", "450.80.02", None),
        ("11.2", None, "8.6", "450.36.06", "needs driver 450.80.02"),
        ("12.6", None, "12.0", "580.1", "not 12.0"),
        ("13.2", None, "7.0", "580.1", "7.5 and up, not 7.0"),
        ("13.2", None, "15.0", "700.1", None),
        ("14.0", None, "7.0", "580.1", None),
        ("10.0", None, None, "580.1", None),
    ],
)
def test_builds_against_cards_and_drivers(cuda, torch, capability, driver, words):
    (build, *_) = [*builds(cuda, {"torch": torch} if torch else {}, default_torch=True), None]
    reason = build and misfit(build, card="card", capability=capability, driver=driver)
    assert words in reason if words else reason is None


def test_an_unknown_torch_is_judged_by_the_cuda_that_it_brings():
    versions = {"torch": "3.0.0", "nvidia-cuda-runtime": "13.2.51"}
    assert [build.cuda for build in builds(None, versions, default_torch=True)] == ["13.2"]
    assert not list(builds(None, {"torch": "1.9.0"}, default_torch=False))


LISTING = """WARNING: infoROM is corrupted at gpu 0000:00:1E.0
0, GPU-aa11, Tesla T4, 550.54.15, 15360, 15000, 7.5
1, GPU-aa22, NVIDIA GB10, 550.54.15, [N/A], [N/A], 12.1
2, GPU-bb33, Tesla T4, 550.54.15, 15360, 15000, 7.5
"""


@pytest.mark.parametrize(
    ("setting", "indexes"),
    [(None, "012"), ("", ""), ("-1", ""), ("2, 0", "20"), ("0,7,1", "0"), ("GPU-bb,1", "21"), ("GPU-aa", "")],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(setting, indexes):
    cards = list_cards(lambda _: LISTING)
    assert "".join(card.index for card in filter_visible(cards, setting)) == indexes
    assert not any(card.is_full or card.is_shared for card in cards)
