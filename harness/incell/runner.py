"""Runs the job that job.json describes, and prints the outcome as one line of JSON.

The job's output never reaches that channel. Beside this folder lie `runtime`, `cell` and the job's other folders.
With --plain the job simply runs, for a person to watch. With --shell, a shell runs in its place.
"""

import json
import marshal
import os
import re
import shutil
import subprocess
import sys
import tempfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from harness.incell import supervisor
else:
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import supervisor

JOB = os.path.dirname(os.path.abspath(__file__))
ROOT = os.path.dirname(JOB)
MOST_JUNIT = 32 * 1024**2


def prepare(job: "dict[str, Any]", scratch: str) -> "dict[str, str]":
    """Fresh folders for the job, and its environment."""
    shutil.copytree(JOB + "/work", scratch + "/work", symlinks=True)
    for name in ("home", "tmp", "reports"):
        os.mkdir(f"{scratch}/{name}")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}  # a base image's
    env.update(HOME=scratch + "/home", TMPDIR=scratch + "/tmp", USER="cell", LOGNAME="cell", LANG="C.UTF-8")
    env.update(PYTHONUNBUFFERED="1", COMPATGRID_JUNIT=scratch + "/junit.xml")
    env.update(job["env"])
    for name, places in job["paths"].items():
        rest = [env[name]] if name in ("PATH", "LD_LIBRARY_PATH") and env.get(name) else []
        env[name] = os.pathsep.join([os.path.join(ROOT, place) for place in places] + rest)
    return env


def find_program(name: str, env: "dict[str, str]", work: str) -> str:
    """Raises LookupError for a program that is missing, or that would run in some other Python."""
    path = shutil.which(os.path.join(work, name) if "/" in name else name, path=env["PATH"])
    if path is None:
        raise LookupError(f"the cell has no program {name}; add its package to `with`, or its file to `files`")
    with open(path, "rb") as stream:
        first = stream.readline(200)
    own = path.startswith(env["PATH"].split(os.pathsep)[0])
    script = first.startswith(b"#!") and b"python" in first and b"/env " not in first
    if not own and (script or re.fullmatch(r"python[\d.]*", name)):
        raise LookupError(f"{name} belongs to a Python outside the cell; add its package to `with`")
    return path


def expand(words: "list[str]", env: "dict[str, str]") -> "list[str]":
    """No shell reads a command, so the harness's own variables are filled in here. Any other `$` stays text."""
    pattern = r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}"
    return [
        re.sub(pattern, lambda found: env.get(found.group(1) or found.group(2), found.group()), word) for word in words
    ]


def installed(site: str) -> "dict[str, str]":
    found = {}
    for folder in os.listdir(site) if os.path.isdir(site) else []:
        if folder.endswith(".dist-info"):
            with open(f"{site}/{folder}/METADATA", encoding="utf-8", errors="replace") as stream:
                fields: "dict[str, str]" = {}
                for line in stream:
                    key, _, value = line.partition(":")
                    fields.setdefault(key.lower(), value.strip())
                    if "name" in fields and "version" in fields:
                        found[fields["name"]] = fields["version"]
                        break
    return found


def read_process_reports(folder: str, main: object, site: str) -> "dict[str, object]":
    """The main process's exception, and every process's imports."""
    reports = {}
    for pid in os.listdir(folder) if os.path.isdir(folder) else []:
        with open(f"{folder}/{pid}", "rb") as stream:
            try:
                reports[pid] = marshal.loads(stream.read())
            except (EOFError, ValueError):
                continue  # killed as it wrote
    modules = [item for report in reports.values() for item in report["modules"].items()]
    trusted = (site, os.path.realpath(site), sys.prefix, os.path.realpath(sys.prefix))
    return {
        "reached_exit": str(main) in reports,
        "exception": reports.get(str(main), {}).get("error"),
        "imported": sorted({file[len(site) + 1 :] for _, file in modules if file.startswith(site)}),
        "outside": {name: file for name, file in modules if "." not in name and not file.startswith(trusted)},
        "used_gpu": any(report["used_gpu"] for report in reports.values()),
    }


def run(job: "dict[str, Any]", env: "dict[str, str]", scratch: str) -> "dict[str, object]":
    work, site = scratch + "/work", "{}/cell/lib/python{}.{}/site-packages".format(ROOT, *sys.version_info)
    outcome: "dict[str, object]" = {"python": sys.version.split()[0], "installed": installed(site), "scratch": scratch}
    steps = [(step, True) for step in job["before"]] + [(job["command"], False)]
    for (name, *arguments), before in steps:
        reports = f"{scratch}/reports/{len(os.listdir(scratch + '/reports'))}"
        os.mkdir(reports)
        command = [find_program(name, env, work), *expand(arguments, env)]
        result = supervisor.supervise(
            command,
            dict(env, COMPATGRID_REPORTS=reports),
            work,
            job["timeout"],
            job["memory"],
            "--lifeline" in sys.argv,
        )
        outcome.update(result, in_gpu_check=before, **read_process_reports(reports, result["pid"], site))
        if result["code"]:
            break
    if os.path.isfile(env["COMPATGRID_JUNIT"]):
        with open(env["COMPATGRID_JUNIT"], encoding="utf-8", errors="replace") as stream:
            outcome["junit"] = stream.read(MOST_JUNIT)
    outcome["free_disk"] = shutil.disk_usage(scratch if os.path.isdir(scratch) else ROOT).free
    return outcome


def run_plainly(job: "dict[str, Any]", env: "dict[str, str]", work: str) -> int:
    for command in [*job["before"], job["command"]]:
        try:
            code = subprocess.call(expand(command, env), env=env, cwd=work, timeout=job["timeout"])
        except subprocess.TimeoutExpired:
            sys.exit("Timeout: still running after {:g} s".format(job["timeout"]))
        if code:
            return code if code > 0 else 128 - code
    return 0


def main() -> None:
    with open(JOB + "/job.json", encoding="utf-8") as stream:
        job = json.load(stream)
    scratch = tempfile.mkdtemp(prefix="cell-")
    try:
        env = prepare(job, scratch)
        if "--shell" in sys.argv:
            os.chdir(scratch + "/work")
            shell = shutil.which("bash") or "sh"
            os.execvpe(shell, [shell], env)
        if "--plain" in sys.argv:
            sys.exit(run_plainly(job, env, scratch + "/work"))
        supervisor.adopt_orphans()
        outcome = run(job, env, scratch)
    except supervisor.Abandoned:
        return
    except (LookupError, OSError) as error:
        if "--plain" in sys.argv or "--shell" in sys.argv:
            sys.exit(str(error))
        outcome = {"problem": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
