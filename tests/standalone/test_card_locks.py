"""Reading nvidia-smi and CUDA_VISIBLE_DEVICES, and taking turns on cards."""

import pytest

from compatgrid.standalone.card_locks import query_cards, take_card, visible_uuids
from tests.backends.cards.machine import uuid

CARDS = {"0": "GPU-aa1", "1": "GPU-aa2", "2": "GPU-b"}


@pytest.mark.parametrize(
    ("setting", "visible"),
    [
        (None, ["GPU-aa1", "GPU-aa2", "GPU-b"]),
        ("", []),
        ("2, 0", ["GPU-b", "GPU-aa1"]),
        ("0,GPU-aa1", ["GPU-aa1"]),
        ("1,-1,0", ["GPU-aa2"]),
        ("GPU-b,GPU-aa,0", ["GPU-b"]),
    ],
)
def test_visible_cards_are_read_as_cuda_reads_them(setting, visible):
    assert visible_uuids(CARDS, setting) == visible


def test_memory_that_a_card_does_not_report_is_unknown():
    (card,) = query_cards(lambda _: "0, GPU-a, NVIDIA GB10, 580.1, [N/A], [N/A], 12.1\n")
    assert (card["total"], card["free"]) == (None, None)


def test_a_card_that_is_taken_is_passed_over():
    cards = [uuid(0), uuid(1)]
    with take_card(cards, pytest.fail) as first, take_card(cards, pytest.fail) as second:
        assert [first, second] == cards


def test_with_every_card_taken_it_waits():
    def give_up(_):
        raise TimeoutError

    with take_card([uuid(0)], give_up), pytest.raises(TimeoutError), take_card([uuid(0)], give_up):
        pass
