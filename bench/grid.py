"""The benchmark's 24 cells, described once for each tool."""

import json
import shutil
from itertools import product
from pathlib import Path

SPACY = ("3.4.4", "3.5.4", "3.6.1", "3.7.2")
NUMPY = ("1.21.6", "1.22.4", "1.23.5", "1.24.4", "1.25.2", "1.26.2")
PYTHON, AS_OF = "3.9", "2023-12-01"
SCRIPT = Path(__file__).parents[1] / "scenarios" / "spacy_train.py"


def write_matrix(folder: Path, script: str, axes: dict[str, list[str]] | None = None) -> None:
    """Writes a project with one script, over the benchmark's axes unless others are given."""
    if axes is None:
        axes = {"spacy": list(SPACY), "numpy": list(NUMPY)}
    folder.mkdir(exist_ok=True)
    (folder / "step.py").write_text(script)
    matrix = {"python": [PYTHON], **axes}
    scenario = {"script": "step.py", "as_of": AS_OF, "matrix": matrix}
    (folder / "matrix.yaml").write_text(json.dumps({"version": 1, "scenarios": {"step": scenario}}))


def write_tox(folder: Path, python: Path) -> None:
    folder.mkdir(exist_ok=True)
    shutil.copy(SCRIPT, folder / "step.py")
    cells = list(product(SPACY, NUMPY))
    names = [_name(spacy, numpy) for spacy, numpy in cells]
    lines = [f"env_list = {json.dumps(names)}", "no_package = true"]
    for spacy, numpy in cells:
        lines += [
            f"[env.{_name(spacy, numpy)}]",
            f"base_python = [{json.dumps(str(python))}]",
            f'deps = ["spacy=={spacy}", "numpy=={numpy}"]',
            f'set_env = {{ UV_EXCLUDE_NEWER = "{AS_OF}T23:59:59Z" }}',
            'commands = [["python", "step.py"]]',
        ]
    (folder / "tox.toml").write_text("\n".join(lines))


def write_dockerfile(folder: Path, base: str, lock: str, certificates: str) -> None:
    """What a hand-made matrix has: a base image with Python and pip, and `pip install` for each cell."""
    folder.mkdir()
    shutil.copy(SCRIPT, folder / "step.py")
    shutil.copy(certificates, folder / "certificates.pem")
    (folder / "requirements.txt").write_text(lock)
    (folder / "Dockerfile").write_text(
        f"FROM {base}\nCOPY . .\n"
        "RUN /opt/runtime/bin/python -m pip install --no-cache-dir --cert certificates.pem -r requirements.txt\n"
        'ENTRYPOINT ["/opt/runtime/bin/python", "step.py"]\n'
    )


def _name(spacy: str, numpy: str) -> str:
    return f"s{spacy}_n{numpy}".replace(".", "x")
