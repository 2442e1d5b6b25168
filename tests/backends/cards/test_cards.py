"""Which card a cell gets, if any, on the local back end."""

import pytest

from tests.backends.cards.machine import A100, T4, V100, WORK, uuid, write_matrix

SHOW = WORK + "import os\nprint(os.environ['CUDA_VISIBLE_DEVICES'], os.environ.get('LD_LIBRARY_PATH'))\n"
# A cell fails if another has its card. None ends until two cuda cells and the CPU cell have begun.
MEET = """
import os, pathlib, time, torch
room, card = pathlib.Path(os.environ["ROOM"]), os.environ["CUDA_VISIBLE_DEVICES"] or "cpu"
if card != "cpu":
    torch.arange(4, device="cuda")
(room / card).mkdir()
(room / f"came-{card}").touch()
while len(list(room.glob("came-*"))) < 3:
    time.sleep(0.02)
time.sleep(0.3)
(room / card).rmdir()
"""


def test_each_running_cell_has_a_card_of_its_own(cli, machine, tmp_path):
    machine.has(T4, T4, T4)
    (room := tmp_path / "room").mkdir()
    settings = {"env": {"ROOM": str(room)}, "timeout": 60}
    write_matrix(cli, gpu=(MEET, {"env.N": list("12345")}, settings), cpu=(MEET, {"device": ["cpu"]}, settings))
    result = cli("run", "--json", "-j", "4", "--require-gpu", env={"CUDA_VISIBLE_DEVICES": "2,GPU-0"})
    assert (result.code, {cell["status"] for cell in result.cells}) == (0, {"pass"})
    assert sorted(path.name for path in room.iterdir()) == [f"came-{uuid(0)}", f"came-{uuid(2)}", "came-cpu"]


def test_a_result_is_reused_only_on_the_same_card_and_driver(cli, machine):
    write_matrix(cli, work=(WORK, {}))
    assert cli("run", "--json").cell["gpu"] == {"card": "Tesla T4", "driver": "550.54.15"}
    assert cli("run", "--json", env={"CUDA_VISIBLE_DEVICES": "1"}).cell["cached"]
    for card, driver in ((A100, "550.54.15"), (T4, "580.65.06")):
        machine.has(card, driver=driver)
        assert cli("plan", "--json").cell["outlook"] == "run"


def test_unfit_hardware_is_skipped_before_anything_is_fetched(cli, machine, index):
    machine.has(A100)
    write_matrix(cli, old=(WORK, {"torch": ["1.9.0", "2.11.0"]}), toolkit=("", {"torch": None, "cuda": ["10.2"]}))
    result = cli("run", "--json", "--require-gpu")
    assert (result.code, {cell["status"] for cell in result.cells}) == (3, {"skipped"})
    old, new, toolkit = (cell["reason"] for cell in result.cells)
    assert "torch 1.9.0 (CUDA 10.2) does not support the NVIDIA A100" in old
    assert "needs driver 580 or newer, and this host has 550.54.15" in new
    assert "CUDA 10.2 does not support the NVIDIA A100" in toolkit
    assert not index.count(r"\.whl$")
    assert "Fetching the runtime with cudatoolkit" not in result.err


def test_a_search_compares_no_cells_of_two_models_of_card(cli, machine):
    machine.has(V100, A100, driver="580.65.06")
    machine.set("old")  # so that the cards are known by their names
    write_matrix(cli, work=(WORK, {}))
    result = cli("bisect", "work", "--over", "torch", "--good", "1.9.0", "--bad", "2.11.0", "--json")
    assert "choose one model of card" in result.err


def test_a_cell_gets_a_card_that_suits_it_and_is_not_full(cli, machine, tmp_path):
    machine.has(V100, A100, A100, driver="580.65.06", free=[15800, 100])
    machine.set("old")  # so that the cards are known by their names
    for folder in ("driver", "stubs", "other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / ("libother.so" if folder == "other" else "libcuda.so.1")).touch()
    write_matrix(cli, show=(SHOW, {"torch": ["1.9.0", "2.11.0", "9.0.0"]}))
    path = ":".join(str(tmp_path / folder) for folder in ("stubs", "other", "driver"))
    logs = cli("run", "--json", env={"LD_LIBRARY_PATH": path}).by("torch", "log")
    assert [log[:5] for log in logs.values()] == ["GPU-0", "GPU-2", "GPU-0"]
    assert {log.split()[1].rpartition("/")[2] for log in logs.values()} == {"driver"}
    assert not any("stubs" in log for log in logs.values())


@pytest.mark.parametrize(
    ("says", "setting", "words"),
    [
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", None, "modprobe nvidia"),
        ("Something new", None, "Something new"),
        (None, "", "CUDA_VISIBLE_DEVICES names none"),
    ],
)
def test_with_no_card_cuda_cells_are_skipped_and_the_rest_run(cli, machine, says, setting, words):
    if says:
        machine.set("says", says)
    write_matrix(cli, both=("", {"device": ["cpu", "cuda"]}))
    result = cli("run", "--json", "--require-gpu", env={"CUDA_VISIBLE_DEVICES": setting})
    assert (result.code, result.by("device")) == (3, {"cpu": "pass", "cuda": "skipped"})
    assert words in result.err.splitlines()[-1]


def test_a_matrix_cannot_take_a_card_for_itself(cli, machine):
    write_matrix(cli, grab=("", {"device": ["cpu"], "env.CUDA_VISIBLE_DEVICES": ["0", "-1"]}))
    assert cli("run", "--json").by("env.CUDA_VISIBLE_DEVICES") == {"0": "error", "-1": "pass"}
