"""Keeps the hardware's faults out of a cell's verdict."""

from collections.abc import Callable

from harness.errors import HarnessError, Skipped
from harness.execute.gpu.cards import Card
from harness.execute.gpu.diagnoses import LOST, NEEDS_DEVICE, OUT_OF_MEMORY, UNSUPPORTED, diagnose
from harness.execute.outcome import Outcome


def review_probe(outcome: Outcome) -> None:
    """A stub cell that stops for want of a device has met no bug."""
    if outcome.code and NEEDS_DEVICE.search(outcome.error["message"] if outcome.error else outcome.log):
        raise Skipped("it called on the GPU, and the stub driver has none; use device: cuda", log=outcome.log)


def review_outcome(outcome: Outcome, card: Card, look_again: Callable[[], Card | None]) -> None:
    """`card` is as it was when the cell started. Returns only if the outcome is the cell's own."""
    if outcome.code == 0 and outcome.used_gpu:
        return
    said = "\n".join([outcome.error["message"] if outcome.error else "", outcome.log, outcome.junit or ""])
    if lost := diagnose(said, LOST):
        raise HarnessError(str(lost), log=outcome.log)
    if (now := look_again()) is None:
        raise HarnessError(f"the {card.name} was lost in mid-run; check `nvidia-smi`, and run again", log=outcome.log)
    if unsupported := diagnose(said, UNSUPPORTED):
        reason = f"{unsupported.cause} ({card.name}, driver {card.driver}); {unsupported.fix}"
        raise Skipped(reason, log=outcome.log)
    if OUT_OF_MEMORY.search(said) and (outcome.before or card.is_shared or now.is_shared):
        raise HarnessError(
            f"the {card.name} has been filled by another process; check `nvidia-smi`, and run again", log=outcome.log
        )
    if outcome.code == 0:
        raise HarnessError(
            "it ended well but did no work on the GPU, so it ran on the CPU; have it read COMPATGRID_DEVICE",
            log=outcome.log,
        )
