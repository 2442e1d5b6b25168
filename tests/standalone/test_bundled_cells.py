"""One cell of a bundle: its retries, its card and its secrets."""

import pytest

from compatgrid.standalone.bundle import run_cell
from compatgrid.standalone.bundled_cells import Stopped
from tests.backends.cards.machine import A100, T4, Machine, uuid
from tests.standalone.made_bundle import PATH, MadeBundle, launch, surveyed

SHOW_CARD = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'], end='')"


@pytest.fixture
def launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{PATH}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return MadeBundle(tmp_path, {}).launcher()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def runs(tmp_path):
    """A file that gains a dot each time that `counting` code runs."""
    return tmp_path / "runs"


def counting(runs, code):
    return f"open({str(runs)!r}, 'a').write('.'); first = open({str(runs)!r}).read() == '.'\n{code}"


@pytest.mark.parametrize("clash", ["raise OSError(98, 'Address already in use')", "exit('listen EADDRINUSE')"])
def test_a_cell_that_found_a_port_in_use_runs_again(launcher, runs, clash):
    answer = launcher.run(launch(counting(runs, f"if first: {clash}")))
    assert answer["code"] == 0


def test_it_does_so_only_once(launcher, runs):
    answer = launcher.run(launch(counting(runs, "exit('listen EADDRINUSE')")))
    assert runs.read_text() == ".."
    assert not answer["is_reusable"]


def test_an_ordinary_failure_runs_once(launcher, runs):
    answer = launcher.run(launch(counting(runs, "raise KeyError")))
    assert runs.read_text() == "."
    assert answer["is_reusable"]


def test_repeat_gives_an_answer_for_each_run(launcher, runs):
    entry = run_cell("a", launch(counting(runs, "exit(first)"), repeat=2), launcher, surveyed(), surveyed())
    assert [answer["code"] for answer in entry["answers"]] == [1, 0]


def test_no_cell_starts_after_a_stop(launcher, runs):
    launcher.stop()
    with pytest.raises(Stopped):
        launcher.run(launch(counting(runs, "")))
    assert not runs.exists()


def test_a_cell_gets_only_the_variables_that_it_names_and_they_are_masked(launcher, monkeypatch):
    monkeypatch.setenv("API_KEY", "made-up-Zq81x")
    monkeypatch.setenv("OTHER", "private")
    code = "import os; print(os.getenv('API_KEY'), os.getenv('OTHER'))"
    assert launcher.run(launch(code, passed=["API_KEY"], secrets=["API_KEY"]))["log"] == "*** None\n"


def test_a_cpu_cell_sees_no_card(launcher, machine):
    assert launcher.run(launch(SHOW_CARD))["log"] == ""


def test_a_cuda_cell_gets_a_card_of_the_model_that_it_was_packed_for(launcher, machine):
    machine.has(T4, A100)
    assert launcher.run(launch(SHOW_CARD, device="cuda", card=A100[0]))["log"] == uuid(1)


def test_it_gets_another_model_where_the_host_lacks_that(launcher, machine):
    assert launcher.run(launch(device="cuda", card=A100[0]))["card_before"]["name"] == T4[0]


def test_a_card_that_another_program_has_filled_is_passed_over(launcher, machine):
    machine.has(T4, T4, free=[100])
    assert launcher.run(launch(SHOW_CARD, device="cuda"))["log"] == uuid(1)


def test_with_every_card_full_the_entry_has_a_problem_and_no_answer(launcher, machine):
    machine.has(T4, free=[100])
    entry = run_cell("a", launch(device="cuda"), launcher, surveyed(), surveyed() | {"no_card": None})
    assert "another process has filled its memory" in entry["problem"]
    assert "answers" not in entry


def test_a_card_that_is_lost_during_the_cell_is_noticed(launcher, machine):
    answer = launcher.run(launch(f"open({str(machine.folder / 'cards')!r}, 'w')", device="cuda"))
    assert answer["card_after"] is None
    assert not answer["is_reusable"]
