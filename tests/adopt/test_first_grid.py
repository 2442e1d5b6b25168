"""The commands of the manual's first page, as they are typed."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/first-grid.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_page_is_true(cli):
    cli.add_public_index()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = cli.env | {"COMPATGRID_CACHE": str(cli.cache), "PATH": path}
    project = cli.folder / "pages"

    def shell(script, folder=project):
        done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == ("# exits with 1" in script), done.stdout + done.stderr
        return done.stdout

    create, init, run, bounds, mend, publish = blocks("console")
    shell(create, cli.folder)
    shell(init)
    assert [(project / "matrix.yaml").read_text()] == blocks("yaml")
    grid = shell(run)
    assert all(text in grid and text in blocks("text")[0] for text in ("3 pass, 1 fail", "has no attribute 'batched'"))
    table = shell(bounds)
    assert all(text in table and text in blocks("text")[1] for text in ("8.14.0 fails", '["more-itertools>=9.0.0"]'))
    assert "4 cells: 4 pass" in shell(mend)
    shell(publish)
    assert "9.0.0" in (project / "compatibility.md").read_text()
    assert (project / ".github/workflows/compatgrid.yml").exists()
