"""Hardware never passes for an incompatibility, and the CPU never for a GPU."""

import io
import venv
import zipfile

import pytest

from tests.backends.cards.machine import H100, T4, WORK, uuid, write_matrix

OUT_OF_MEMORY = "CUDA out of memory. Tried to allocate 2.00 GiB"
RAISED = {
    "a plain bug": ("fail", None),
    OUT_OF_MEMORY: ("fail", None),  # on a card that it has to itself
    "CUDA error: no kernel image is available for execution on the device": ("skipped", "no code for this card"),
    "nvrtc: error: invalid value for --gpu-architecture (-arch)": ("skipped", "(Tesla T4, driver 550.54.15)"),
    "CUDA driver version is insufficient for CUDA runtime version": ("skipped", "upgrade the driver"),
    "Failed to initialize NVML: Unknown Error": ("error", "systemd"),
    "cudaErrorNoDevice: no CUDA-capable device is detected": ("error", "lost access to the GPU"),
    "CUDA error: all CUDA-capable devices are busy or unavailable": ("error", "another process"),
}


def test_what_a_cell_raises_is_laid_to_it_or_to_the_hardware(cli, machine):
    write_matrix(cli, raises=(WORK + "import os\nraise RuntimeError(os.environ['SAY'])", {"env.SAY": list(RAISED)}))
    cells = cli("run", "--json").by("env.SAY", None)
    for message, (status, words) in RAISED.items():
        assert cells[message]["status"] == status
        assert words in cells[message]["reason"] if words else cells[message]["error"]["message"] == message


def test_only_work_on_the_gpu_passes(cli, machine):
    both = {"cupy-cuda12x": ["14.0.0"]}
    write_matrix(
        cli,
        works=(WORK, both),
        in_child=(f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {WORK!r}], check=True)", {}),
        on_cpu=("import torch\ntorch.arange(4)", {}),
        declines=("import unittest\nraise unittest.SkipTest('not today')", {}),
        broken_cupy=(WORK, {**both, "env.BROKEN_CUPY": ["cupy is broken"]}),
        broken_torch=("", {"env.BROKEN_TORCH": ["torch is broken"]}),
        no_room=(WORK, {"env.BROKEN_TORCH": [OUT_OF_MEMORY]}),
    )
    cells = cli("run", "--json").by("scenario", None)
    assert [cell["status"] for cell in cells.values()] == ["pass", "pass", "error", "skipped", "fail", "fail", "error"]
    assert "ran on the CPU" in cells["on_cpu"]["reason"]
    assert cells["declines"]["reason"] == "not today"
    assert cells["broken_cupy"]["error"]["message"] == "cupy is broken"


@pytest.mark.parametrize(
    ("change", "words"),
    [("''", "stopped responding"), ("cards.read_text().replace('15800', '90')", "another process")],
)
def test_a_card_that_is_lost_or_filled_in_mid_run_is_an_error(cli, machine, change, words):
    machine.has(T4)
    code = f"import pathlib\ncards = pathlib.Path({str(machine.folder / 'cards')!r})\ncards.write_text({change})\n"
    write_matrix(cli, struck=(f"{WORK}{code}raise RuntimeError({OUT_OF_MEMORY!r})", {"env.N": ["1", "2"]}))
    result = cli("run", "--json")
    assert (result.code, result.by("env.N")) == (3, {"1": "error", "2": "error"})  # one as it ran, one before
    assert all(words in cell["reason"] for cell in result.cells)


def test_the_cuda_that_was_loaded_is_recorded_and_reused(cli, machine):
    load = "import ctypes, shutil\nfor name in {}:\n    ctypes.CDLL(shutil.copy(torch.driver._name, './' + name))\n"
    both = WORK + load.format(["libcudart-80664282.so.11.0", "libnvrtc.so.13"])
    write_matrix(cli, both=(both, {}), neither=(WORK, {}))
    for cached in (False, True):
        cells = cli("run", "--json").cells
        assert [(cell["cached"], cell["gpu"].get("cuda")) for cell in cells] == [
            (cached, "12.4 and 13.2"),
            (cached, None),
        ]


def test_require_card_excuses_only_what_a_working_card_cannot_run(cli, machine):
    def raises(message):
        return f"{WORK}raise RuntimeError({message!r})", {}, {"expect": ["pass"]}

    machine.has(H100, driver="570.133.20")
    write_matrix(
        cli,
        unfit=(WORK, {"torch": ["1.9.0", "2.11.0"]}, {"expect": ["pass"]}),
        no_code=raises("no kernel image is available"),
        bug=raises("a plain bug"),
        no_driver=raises("CUDA driver version is insufficient for CUDA runtime version"),
    )
    idle = cli("run", "unfit", "no_code", "--require-card")
    assert (idle.code, "0 ran on the card, and 3 were beyond" in idle.err) == (3, True)
    assert cli("run", "unfit", "--require-card", "--shard", "1/2").code == 0
    assert cli("run", "unfit", "bug", "--require-card").code == 1
    assert cli("run", "unfit", "no_driver", "--require-card").code == 3
    assert cli("run", "unfit", "--require-card", "--require-gpu").code == 3


def test_running_out_of_memory_on_a_shared_card_is_an_error(cli, machine):
    machine.has(T4, free=[4000])
    write_matrix(cli, small=(WORK, {}), large=(f"{WORK}raise RuntimeError({OUT_OF_MEMORY!r})", {}))
    assert cli("run", "--json").by("scenario") == {"small": "pass", "large": "error"}


def test_check_runs_on_a_card_in_the_users_own_interpreter(cli, machine, index, tmp_path):
    venv.create(tmp_path / "mine")
    wheel = zipfile.ZipFile(io.BytesIO(index.files["torch-2.5.0-py3-none-any.whl"]))
    wheel.extractall(next((tmp_path / "mine").glob("lib/*/site-packages")))
    own_card = f"import os\nassert os.environ['CUDA_VISIBLE_DEVICES'] == '{uuid(1)}'"
    write_matrix(
        cli, works=(WORK + own_card, {}), on_cpu=("import torch", {}), broken=("", {"env.BROKEN_TORCH": ["x"]})
    )
    arguments = ("check", "--run", "--device", "cuda", "--python", tmp_path / "mine", "--json")
    runs = cli(*arguments, env={"CUDA_VISIBLE_DEVICES": "1"}).json["runs"]
    assert [run["answer"] for run in runs] == ["passes", "untested", "affected"]
