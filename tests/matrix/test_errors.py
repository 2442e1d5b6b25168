"""Each fault is reported once, with its line and key, and all of them at once."""

import pytest

from tests.matrix.files import one


def test_all_come_at_once_through_the_command(cli):
    cli.write(
        "matrix.yaml",
        """
        version: 1
        defaults: {timout: 5}
        scenarios:
          smoke:
            files: [tests]
            expect: [pass, knwon]
            matrix:
              python:
                - 3.9
                - 2.7
              mine: ./gone
              device: gpu
            exclude:
              - nonsense
              - {Mien: 1}
        known:
          bug: {error: KeyError, scenarios: smoek}
        """,
    )
    result = cli("plan")
    assert (result.code, result.out) == (2, "")
    assert result.err.removeprefix("compatgrid: ").replace("matrix.yaml:", "").splitlines() == [
        "2: defaults.timout: unknown key; did you mean 'timeout'?",
        "4: scenarios.smoke.script: there is no file scenarios/smoke.py; write it, or give `script` or `command`",
        "5: scenarios.smoke.files[0]: nothing matches 'tests'; paths are relative to this file",
        "6: scenarios.smoke.expect[1]: 'knwon' is not a status; did you mean 'known'?",
        "10: scenarios.smoke.matrix.python[1]: Python 2.7 is too old; 3.6 is the oldest that runs",
        "11: scenarios.smoke.matrix.mine: there is no file or folder ./gone; for a repository, write git+URL@ref",
        "12: scenarios.smoke.matrix.device: 'gpu' is not a device; write cpu, cuda or stub",
        "14: scenarios.smoke.exclude[0]: must be a mapping of `key: value` pairs",
        "15: scenarios.smoke.exclude[1].Mien: is not an axis of this matrix; did you mean 'mine'?",
        "17: known.bug.scenarios: there is no scenario 'smoek'; did you mean 'smoke'?",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("python: [3.9]", "an axis goes under a scenario's `matrix`"),
        ("matrix: {as_of: 2022-01-01}", "move it up"),
        ("matrix: [a]", "must be a mapping"),
        ("matrix: {a: []}", "has no values"),
        ("matrix: {a: 1, 'A[x]': 2}", "a is given twice as an axis"),
        ("matrix: {a: 1, a: 2}", "written twice, first on line 5"),
        ("matrix: {'a>1': 1}", "is not an axis"),
        ("matrix: {memory: 1}", "memory is not an axis; move it up"),
        ("matrix: {env.A-B: 1}", "not a variable's name"),
        ("matrix: {a: lastest}", "did you mean 'latest'?"),
        ("matrix: {a: src}", "./a/path"),
        ("matrix: {a: '>=1.2'}", "is a range of versions"),
        ("matrix: {a: '1.2, 1.3'}", "write a list, as in [1.2, 1.3]"),
        ("matrix: {a: 2..1}", "runs backwards"),
        ("matrix: {a: ..2}", "write both ends"),
        ("matrix: {a: [[1]]}", "must be a value"),
        ("matrix: {a: {range: '>1', each: miner}}", "did you mean 'minor'?"),
        ("matrix: {a: {rnage: '>1'}}", "did you mean 'range'?"),
        ("matrix: {a: {range: <2,<3}}", "needs quotes"),
        ("matrix: {a: {range: ===x}}", "is not a range"),
        ("matrix: {a: 'https://example.test/a.zip'}", "must name a wheel"),
        ("matrix: {a: git+example.test/a}", "git+https://"),
        ("matrix: {python: 3.1}", "rewrite 3.10"),
        ("matrix: {python: pypy3}", "not a Python version"),
        ("matrix: {cuda: 12}", "major and minor"),
        ("matrix: {cuda: 11.0..12.0}", "takes no range"),
        ("matrix: {a: >=1}", "quote values"),
        ("matrix: {a: !=1 }", "quote values that start with !"),
        ("exclude: {python: 3.9}", "needs a `matrix` beside it"),
        ("script: s.py", "both script and command"),
        ("as_of: 10/08/2022", "YYYY-MM-DD"),
        ("as_of: 2022-02-30", "YYYY-MM-DD"),
        ("timeout: 0", "above zero"),
        ("memory: 512", "write a unit"),
        ("repeat: 0", "greater than or equal to 1"),
        ("repeat: twice", "whole number"),
        ("network: maybe", "true or false"),
        ("profiles: []", "must not be empty"),
        ("with: [a>=1,<2]", "quote a requirement"),
        ("with: [python]", "is an axis"),
        ("override: [python]", "is an axis"),
        ("env: {1A: b}", "not a variable's name"),
        ("env: {A: [b]}", "single value"),
        ("indexes: {a: example.test}", "starts with https://"),
        ("files: ['*.txt']", "nothing matches"),
        ("setup: a && b", "not run by a shell"),
        ("setup: a 'b", "No closing quotation"),
        ('base_image: "a\\nRUN b"', "not an image's name"),
        ("blocks: [{command: a}]", "directly under a scenario"),
        ("blocks: {matirx: {a: 1}, exclude: {a: 1}}", "did you mean 'matrix'?"),
        ("blocks: [{matrix: {'a b': 1}, exclude: {a-b: 1}}]", "is not an axis"),
        ("blocks: [{matrix: {a: 1}, exclude: {reason: x}}]", "would exclude every cell"),
        ("blocks: [{matrix: {a: 1}, exclude: {a: '=>1'}}]", "did you mean >= or >?"),
        ("blocks: [3.9]", "must be a mapping"),
    ],
)
def test_one_fault_gives_one_problem(files, line, message):
    (problem,) = files.problems(one(line))
    assert message in problem
    assert problem.startswith("3:" if line.startswith("script") else "5:")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- a", "must be a mapping"),
        ("scenarios: {s: {command: a}}", "add `version: 1`"),
        ("verison: 1\nscenarios: {s: {command: a}}", "did you mean 'version'?"),
        ("version: 2\nscenarios: {s: {command: a}}", "upgrade compatgrid"),
        ("version: 1\nsenarios: {s: {command: a}}", "did you mean 'scenarios'?"),
        ("version: 1\nscenarios: {}", "must not be empty"),
        ("version: 1\nscenarios: {s: {comand: a}}", "did you mean 'command'?"),
        ("version: 1\nscenarios: {s: {command: {a: b}}}", "must be a list"),
        ("version: 1\nscenarios: {s: {script: [a]}}", "single value"),
        ("version: 1\nscenarios: {s: a.py}\nknown: {k: {error: E, scenarios: [s]}}", "must be a mapping"),
        (one("", "timeout: 5"), "a setting goes under `defaults`"),
        (one("", "defaults: {files: [gone]}"), "defaults.files[0]: nothing matches"),
        (one("", "known: {k: {eror: E}}"), "did you mean 'error'?"),
        (one("", "known: {k: text}"), "must be a mapping"),
        (one("", "known: {k: {match: ' '}}"), "would match every failure"),
        (one("", "known: {k: {error: a.B}}"), "such as B"),
        (one("", "known: {k: {error: E, where: {a: about 2}}}"), "not a version or a comparison"),
        (one("", "---\nversion: 1"), "single document"),
        (one("", "known: *gone"), "undefined alias"),
    ],
)
def test_a_dropped_key_has_no_echo(files, text, message):
    (problem,) = files.problems(text)
    assert message in problem


def test_a_faulty_block_hides_none_of_its_neighbours(files):
    problems = files.problems(one("blocks:\n- text\n- {timeout: x}\n- matrix: {a: x}\ninclude:\n- text\n- {b: x}"))
    assert [problem.split(":")[0] for problem in problems] == ["6", "7", "8", "10", "11"]


def test_a_missing_path_on_the_command_line(cli):
    cli.write("repro.py", "")
    result = cli("plan", "repro.py", "--axis", "mine=./gone")
    assert (result.code, "there is no file or folder ./gone" in result.err) == (2, True)


def test_a_package_that_is_named_like_a_setting_is_an_axis_when_capitalised(files):
    names = ["yanked_after", "constraints", "keep", "conda", "timeout"]
    (block,) = files.load(one(f"matrix: {{{', '.join(f'{name.capitalize()}: 1' for name in names)}}}")).blocks
    assert list(block.axes) == [name.replace("_", "-") for name in names]
