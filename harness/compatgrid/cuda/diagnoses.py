"""What Docker, NVIDIA's tools and CUDA's libraries say when the host is at fault, and what to do about it."""

import re
from collections.abc import Sequence

from compatgrid.model.host import Diagnosis
from compatgrid.standalone import symptom_patterns as symptoms

INSTALL_TOOLKIT = "install the NVIDIA Container Toolkit, and restart Docker"
REGISTER = "run `nvidia-ctk runtime configure --runtime=docker`, and restart Docker"
GENERATE = "run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"


NO_DRIVER = Diagnosis(
    r"load library failed: libnvidia-ml|couldn't find libnvidia-ml|no nvidia-smi on PATH",
    "this host has no GPU with NVIDIA's driver",
    "use a host that has one, or install the driver with its nvidia-smi",
)
NO_TOOLKIT = Diagnosis(
    r'could not select device driver "(nvidia)?" with|no known GPU vendor found',
    "Docker is not set up to give containers a GPU",
    INSTALL_TOOLKIT,
)
# The container started with no GPU. Podman takes only a request by CDI, and only from 5.4.
OLD_PODMAN = Diagnosis(
    r"^Podman ([0-4]|5\.[0-3])\..*nvidia-smi.*not found",
    "Podman before 5.4 ignores every request for a GPU that comes through its Docker socket",
    "upgrade Podman, or use --backend local",
)
PODMAN_NEEDS_CDI = Diagnosis(
    r"^Podman.*nvidia-smi.*not found", "Podman gives containers a GPU only through CDI", GENERATE
)
IGNORED = (
    OLD_PODMAN,
    PODMAN_NEEDS_CDI,
    Diagnosis(r"nvidia-smi.*not found", "the engine ignored the request for a GPU", INSTALL_TOOLKIT),
)

# A route is there, and something behind it is wrong.
BROKEN = (
    NO_DRIVER,
    Diagnosis(
        r"requirement error: unsatisfied condition: cuda>=",
        "the driver is too old for the base image's CUDA",
        "upgrade the driver, or use the default base_image",
    ),
    Diagnosis(r"Driver/library version mismatch", "the loaded driver is not the installed one", "reboot the host"),
    Diagnosis(
        r"NVML: Unknown Error|NVML: Insufficient Permissions",
        "the cell has no permission to open NVIDIA's device files",
        "use CDI or Docker's cgroupfs driver, and let every user open /dev/nvidia*",
    ),
    Diagnosis(
        r"driver not loaded|failed to initialize NVML|couldn't communicate with the NVIDIA driver",
        "NVIDIA's driver is not loaded",
        "run `modprobe nvidia`, or reboot the host",
    ),
    Diagnosis(r"No devices were found", "NVIDIA's driver finds no GPU", "check the card with `nvidia-smi`"),
    Diagnosis(
        r"bpf_prog_query|failed to add device rules|devices\.allow",
        "rootless Docker may not change cgroups",
        "run `nvidia-ctk config --set nvidia-container-cli.no-cgroups --in-place`",
    ),
)

# The route is not there.
ABSENT = (
    NO_TOOLKIT,
    Diagnosis(r"(unknown|invalid) runtime (name:|specified) nvidia", "Docker has no nvidia runtime", REGISTER),
    Diagnosis(r"unresolvable CDI devices", "no CDI spec names a GPU", GENERATE),
    Diagnosis(r'could not select device driver "cdi"', "this Docker has no CDI", "use Docker 28.2 or newer"),
    *IGNORED,
)

# In a cell's output: this card or driver cannot run this build.
NO_CODE = Diagnosis(
    symptoms.NO_CODE_FOR_GPU,
    "the build has no code for this card",
    "use another card, or a build for another CUDA",
)
UNSUPPORTED = (
    NO_CODE,
    Diagnosis(
        symptoms.OLD_DRIVER,
        "the driver is too old for this build",
        "upgrade the driver",
    ),
    Diagnosis(
        symptoms.TORCH_WITHOUT_CUDA,
        "this torch is built without CUDA",
        "use `torch_backend` to install a CUDA build of it",
    ),
)

# In a cell's output: the card was there when the cell was given it.
LOST = (
    Diagnosis(
        symptoms.GPU_TAKEN_AWAY,
        "the cell lost access to the GPU during the run, as happens when systemd reloads",
        "run again; CDI or Docker's cgroupfs driver prevents it",
    ),
    Diagnosis(
        symptoms.GPU_LOST,
        "the cell lost access to the GPU during the run, or never had it",
        "see `compatgrid doctor`, and run again",
    ),
    Diagnosis(symptoms.GPU_BUSY, "another process holds the GPU exclusively", "run again once it has ended"),
)


def diagnose(text: str, among: Sequence[Diagnosis]) -> Diagnosis | None:
    """Returns the first of these diagnoses whose pattern is in the text."""
    for diagnosis in among:
        if re.search(diagnosis.pattern, text, re.IGNORECASE):
            return diagnosis
    return None
