"""What `doctor` says of a worker that it cannot use."""

from types import SimpleNamespace

from compatgrid.base.errors import HarnessError
from compatgrid.commands.doctor.worker_checks import check_workers


def check_of(refusal):
    """Returns the check of a worker whose session never opened."""
    worker = SimpleNamespace(name="a", address="tls://a:1", threads=2, description={}, refusal=refusal)
    checks, _ = check_workers([worker], ["image"], require_gpu=False)
    [check] = [check for check in checks if check.name == "worker"]
    return check.found, check.fix


def test_the_way_out_is_the_fix_even_if_it_has_a_semicolon():
    refusal = HarnessError("it is too old", way_out="upgrade it; then restart it")
    assert check_of(refusal) == ("a: it is too old", "upgrade it; then restart it")


def test_a_semicolon_in_another_programs_words_makes_no_fix():
    assert check_of(HarnessError("Docker failed: denied; see its log")) == (
        "a: Docker failed: denied; see its log",
        None,
    )


def test_one_that_is_still_starting_is_to_be_asked_again():
    assert check_of(None) == ("a: it is still starting", "run `compatgrid doctor` again")
