"""A scenario that leaves something of every kind behind, for each way of running a cell."""

from pathlib import Path
from xml.etree import ElementTree

SECRET = "s3&cr<t>v4l&ue"
KEEPING = {
    "keep": ["coverage.xml", "*.png", "plots", "absent.*"],
    "pass_env": ["KEY"],
    "code": """
        import os
        from xml.sax.saxutils import quoteattr
        print("first", os.environ["KEY"], "https://me:hunter2@example.test/x")
        print("filler\\n" * 20000 + "last")
        with open(os.environ["COMPATGRID_JUNIT"], "w") as junit:
            junit.write("<testsuite><testcase name='t' said=%s/></testsuite>" % quoteattr(os.environ["KEY"]))
        os.mkdir("plots")
        for name in ("coverage.xml", "a.png", "plots/b.svg", "unasked.txt"):
            open(name, "wb").write(b"\\xff" + name.encode())
        open("plots/said.txt", "w").write(os.environ["KEY"].upper())
        open("plots/said.bin", "wb").write(b"\\0" + os.environb[b"KEY"])
        os.symlink("/etc/passwd", "outside.png")
    """,
}


def check_kept(cli, cell):
    assert cell["status"] == "pass", cell
    paths = {name: Path(path) for name, path in cli("show", cell["id"], "--json").json["kept_paths"].items()}
    assert paths["log"].read_text() == "first *** https://example.test/x\n" + "filler\n" * 20000 + "last\n"
    assert ElementTree.parse(paths["junit"]).find("testcase").attrib == {"name": "t", "said": "***"}
    files = {str(p.relative_to(paths["files"])): p.read_bytes() for p in paths["files"].rglob("*") if not p.is_dir()}
    assert files.pop("plots/said.txt") == b"***"
    assert files == {name: b"\xff" + name.encode() for name in ("coverage.xml", "a.png", "plots/b.svg")}
    assert cell["notes"] == [
        "`keep` left out outside.png: a link that leads out of the cell is not followed.",
        "`keep`: no file in the working folder matches absent.*.",
        "`keep` left out plots/said.bin: it holds a secret, which can be masked only in UTF-8 text.",
    ]
    assert not any(path.is_relative_to(cli.folder) for path in paths.values())  # so git cannot take them
