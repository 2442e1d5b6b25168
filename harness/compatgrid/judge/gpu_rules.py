"""Rules, before a cell runs and after, that keep a fault of the GPU or its driver from counting as a failure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from compatgrid.base.errors import HarnessError, Skipped
from compatgrid.cuda.diagnoses import LOST, NO_CODE, UNSUPPORTED
from compatgrid.cuda.fit import Build, builds, misfit
from compatgrid.judge.verdict import BeyondCard, Verdict, errored, skipped
from compatgrid.model.cell import Cell
from compatgrid.model.host import Card, CardSurvey, Diagnosis
from compatgrid.model.job import Job
from compatgrid.model.lock import Lock
from compatgrid.model.outcome import Outcome
from compatgrid.standalone.signs import GPU_PATTERNS, Sign

CARD_CHOICE = "CUDA_VISIBLE_DEVICES"
CHECK_CARD = "check `nvidia-smi`, and run again"


def check_device(cell: Cell, survey: CardSurvey | None) -> None:
    """Raises if the cell cannot run, whatever its lock. Only a cuda cell has a survey."""
    if survey and survey.problem:
        raise Skipped(str(survey.problem))
    if CARD_CHOICE in cell.env and (cell.device == "cuda" or cell.env[CARD_CHOICE] not in ("", "-1")):
        raise HarnessError(
            f"`env` sets {CARD_CHOICE}, but the `device` axis decides which GPU a cell sees;"
            " set the variable on the host instead"
        )


def choose_card(cell: Cell, lock: Lock, toolkit: str | None, survey: CardSurvey) -> Mapping[str, str] | None:
    """Returns the first model of card, with its driver, that can run all that the lock holds. Raises Skipped.

    Returns None if no card is known yet, as for a bundle.
    """
    if not survey.cards:
        return None
    needs = gpu_builds(cell, lock, toolkit)
    misfits: dict[str, Build] = {}  # by the reason
    for card in survey.cards:
        found = _first_misfit(needs, card)
        if not found:
            return card.model
        reason, build = found
        misfits[reason] = build
    message = "; ".join(misfits)
    if any(build.cuda for build in misfits.values()):  # a build without CUDA is no limit of the card
        raise BeyondCard(message)
    raise Skipped(message)


def gpu_builds(cell: Cell, lock: Lock, toolkit: str | None) -> list[Build]:
    """Returns the cell's packages and toolkits that contain GPU code."""
    return list(builds(toolkit, lock.versions, default_torch=_has_default_torch(cell, lock)))


def _first_misfit(needs: Sequence[Build], card: Card) -> tuple[str, Build] | None:
    """Returns why the card cannot run one of these builds, and that build. None if it can run them all."""
    for build in needs:
        reason = misfit(build, card=card.name, capability=card.capability, driver=card.driver)
        if reason:
            return reason, build
    return None


def _has_default_torch(cell: Cell, lock: Lock) -> bool:
    """Whether its torch, if it has one, is PyPI's build for x86-64, whose GPU code is known."""
    if "torch" in cell.settings.indexes or lock.torch_backend or "torch" in lock.inherited:
        return False
    if any(package.name == "torch" and package.built_from for package in lock.packages):
        return False
    return lock.runtime.platform.machine == "x86_64"


def stub_has_no_gpu(job: Job, outcome: Outcome) -> Verdict | None:
    if job.device == "stub" and outcome.code and Sign.NEEDS_GPU in outcome.signs:
        return skipped("it tried to use a GPU, which the stub driver does not provide; use device: cuda")
    return None


def card_was_lost(job: Job, outcome: Outcome) -> Verdict | None:
    if lost := _diagnose(outcome, LOST):
        return errored(str(lost))
    if outcome.card_before and not outcome.card_after and not _worked_on_gpu(outcome):
        return errored(f"the {outcome.card_before.name} stopped responding during the run; {CHECK_CARD}")
    return None


def card_is_unsupported(job: Job, outcome: Outcome) -> Verdict | None:
    card = outcome.card_before
    found = _diagnose(outcome, UNSUPPORTED)
    if not (card and found):
        return None
    verdict = skipped(f"{found.cause} ({card.name}, driver {card.driver}); {found.fix}")
    # A cell's own complaint of an old driver does not count: CUDA says the same when no driver reaches the cell.
    return replace(verdict, beyond_card=found is NO_CODE)


def card_was_filled(job: Job, outcome: Outcome) -> Verdict | None:
    for card in filter(None, (outcome.card_before, outcome.card_after)):
        if Sign.GPU_OUT_OF_MEMORY in _failure_signs(outcome) and (card.is_shared or outcome.in_gpu_check):
            return errored(f"another process has filled the memory of the {card.name}; {CHECK_CARD}")
    return None


def card_was_not_used(job: Job, outcome: Outcome) -> Verdict | None:
    if job.device != "cuda" or outcome.code or outcome.used_gpu:
        return None
    return errored(
        "it exited with code 0 but did no work on the GPU, so it ran on the CPU;"
        " make the scenario use the device that COMPATGRID_DEVICE names"
    )


def another_cuda_was_loaded(job: Job, outcome: Outcome) -> Verdict | None:
    """Gives `error` if it loaded another CUDA than its axis names. A second major, such as torch's, is allowed."""
    if not (job.cuda_axis and outcome.cuda):
        return None
    rivals = [release for release in outcome.cuda if Version(release).major == Version(job.cuda_axis).major]
    if rivals == [job.cuda_axis]:
        return None
    other = next(release for release in rivals or outcome.cuda if release != job.cuda_axis)
    return errored(
        f"it loaded CUDA {other}, but its `cuda` axis says {job.cuda_axis};"
        f" wheels such as torch's include their own CUDA, so set the axis to {other}, or remove it"
    )


def ran_with(job: Job, outcome: Outcome) -> Mapping[str, str] | None:
    """Returns the job's card and driver, with the releases of CUDA that it loaded."""
    if job.gpu and outcome.cuda:
        return {**job.gpu, "cuda": " and ".join(outcome.cuda)}
    return job.gpu


def _worked_on_gpu(outcome: Outcome) -> bool:
    return outcome.code == 0 and outcome.used_gpu


def _failure_signs(outcome: Outcome) -> tuple[Sign, ...]:
    """Returns the job's signs, if it had a GPU and did not finish its work on it. Otherwise none."""
    if not outcome.card_before or _worked_on_gpu(outcome):
        return ()
    return outcome.signs


def _diagnose(outcome: Outcome, among: Sequence[Diagnosis]) -> Diagnosis | None:
    """Returns the first of these diagnoses whose sign the failed job showed."""
    matched = {GPU_PATTERNS.get(sign) for sign in _failure_signs(outcome)}
    for diagnosis in among:
        if diagnosis.pattern in matched:
            return diagnosis
    return None
