"""The two commands of docs/mac-and-windows.md, against this host's engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.scripts import write_matrix

ROOT = Path(__file__).parents[2]
BUILD, RUN = re.findall(r"```sh\n(.*?)\n```", (ROOT / "docs/mac-and-windows.md").read_text(), re.DOTALL)
NAME = f"container-test-{os.getpid()}"  # of the image and the volume

pytestmark = [pytest.mark.docker, pytest.mark.slow]


@pytest.fixture
def image():
    certificates = "".join(path.read_text() for path in Path("/usr/local/share/ca-certificates").glob("*.crt"))
    options = "--force-rm --network host --build-arg CA_CERTIFICATE --build-arg PIP_INDEX_URL"
    command = BUILD.replace("-t compatgrid", f"-t {NAME} {options}")
    subprocess.run(command, shell=True, cwd=ROOT, env=os.environ | {"CA_CERTIFICATE": certificates}, check=True)
    yield
    subprocess.run(f"docker rmi {NAME}; docker volume rm {NAME}", shell=True)


@pytest.mark.usefixtures("image")
def test_cells_mount_the_volume_and_the_results_are_the_projects_owners(cli, index):
    def compatgrid(arguments, stdin=""):
        options = "-i --network host -e UV_DEFAULT_INDEX -e COMPATGRID_CHANNEL"  # the index is on this host's loopback
        command = RUN.replace("compatgrid", NAME).replace("-it", options).removesuffix("run") + arguments
        return subprocess.run(
            command, shell=True, cwd=cli.folder, env=cli.env, input=stdin, capture_output=True, text=True
        )

    for version in "12":
        index.add("lib", version)
    code = "import lib; assert '/opt/cell' in open('/proc/mounts').read(); assert lib.__version__ == '1', 'the bug'"
    write_matrix(cli, {"use": {"code": code, "matrix": {"lib": ["1", "2"]}}})
    owner = os.getuid() or 4242
    os.chown(cli.folder, owner, -1)

    done = compatgrid("run --json")
    assert done.returncode == 1, done.stderr
    passed, failed = json.loads(done.stdout)["cells"]
    assert (passed["status"], passed["backend"], failed["error"]["message"]) == ("pass", "docker", "the bug")
    assert {path.stat().st_uid for path in cli.folder.glob("results/**/*")} == {owner}
    assert [cell["cached"] for cell in json.loads(compatgrid("run --json").stdout)["cells"]] == [True, True]
    assert compatgrid(f"shell {failed['id']}", "python -c 'import lib; print(lib.__version__)'").stdout == "2\n"
