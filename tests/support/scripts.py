"""Shorthand for tests that run scripts over a grid."""

import textwrap

import yaml

PYTHON = "3.11"  # one runtime serves most tests


def run_script(cli, code, *arguments, python=PYTHON, **options):
    cli.write("repro.py", code)
    return cli("run", "repro.py", "--axis", f"python={python}", *arguments, "--json", **options)


def write_matrix(cli, scenarios, **top):
    """Each scenario is its script, or a section with its script under `code`."""
    sections = {}
    for name, section in scenarios.items():
        section = {"code": section} if isinstance(section, str) else dict(section)
        if "command" not in section:
            cli.write(f"scenarios/{name}.py", textwrap.dedent(section.pop("code", "")))
        sections[name] = section | {"matrix": {"python": [PYTHON], **section.get("matrix", {})}}
    cli.write("matrix.yaml", yaml.safe_dump({"version": 1, "scenarios": sections, **top}, sort_keys=False))


def run_matrix(cli, scenarios, *arguments, env=None, **top):
    write_matrix(cli, scenarios, **top)
    return cli("run", *arguments, "--json", env=env)


def system(matrix=None, **section):
    """A section for `write_matrix` with `python: system`."""
    return section | {"matrix": {"python": ["system"], **(matrix or {})}}
