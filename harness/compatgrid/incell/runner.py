"""Runs the job that job.json describes, and prints the outcome as one line of JSON.

The job's output never reaches that channel. Beside this folder lie `runtime`, `cell` and the job's other folders.
With --plain the job simply runs, for a person to watch. With --shell, a shell runs in its place.
"""

import json
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from compatgrid.incell import checkout_scan, evidence, kept, supervisor, venvs
else:
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import checkout_scan
    import evidence
    import kept
    import supervisor
    import venvs

JOB = os.path.dirname(os.path.abspath(__file__))
ROOT = os.path.dirname(JOB)
FREE_THREADED = "t" in sys.abiflags
SITE = "{}/cell/lib/python{}.{}{}/site-packages".format(ROOT, *sys.version_info[:2], "t" if FREE_THREADED else "")


def prepare(job: "dict[str, Any]", scratch: str) -> "dict[str, str]":
    """Fresh folders for the job, and its environment."""
    os.umask(0o022)
    # `nohup` and `&` leave these ignored, for children too.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if job["system"]:
        job["survey"] = layer_above_system(job["conda"], job["system"] == "packages")
    take_files(scratch + "/work")
    if not job["is_build"]:
        system_paths = job["survey"]["paths"] if job["system"] else []
        checkout_scan.guard_imports(scratch + "/work", [SITE, *system_paths])
    for name in ("home", "tmp", "reports"):
        os.mkdir(f"{scratch}/{name}")
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = "cell"
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}  # a base image's
    env.update(
        HOME=scratch + "/home", TMPDIR=scratch + "/tmp", USER=user, LOGNAME=user, SHELL="/bin/sh", LANG="C.UTF-8"
    )
    env.update(PWD=scratch + "/work", PYTHONUNBUFFERED="compatgrid", COMPATGRID_JUNIT=scratch + "/junit.xml")
    env.update({name: os.environ[name] for name in job["pass_env"] if name in os.environ})
    env.update(job["env"])
    for name, places in job["paths"].items():
        rest = [env[name]] if name in ("PATH", "LD_LIBRARY_PATH") and env.get(name) else []
        env[name] = os.pathsep.join([os.path.join(ROOT, place) for place in places] + rest)
    if job["conda"]:
        own = {name: env[name] for name in (*job["env"], *job["pass_env"]) if name in env and name != "PATH"}
        env = {**venvs.activate(env), **own}
    return env


def take_files(work: str) -> None:
    """With a lifeline, the job's folder is on the host and serves this run alone, so its files can be moved."""
    if "--lifeline" in sys.argv:
        with suppress(OSError):  # they are on another file system
            os.rename(JOB + "/work", work)
            return
    shutil.copytree(JOB + "/work", work, symlinks=True)


def layer_above_system(isolated: bool, with_packages: bool) -> "dict[str, Any]":
    """Returns the survey of this Python, as a user would start it. An `isolated` one sees no packages but its own."""
    if TYPE_CHECKING:
        from compatgrid.incell import system
    else:
        import system
    python, *arguments = system.survey_command(sys.executable)
    flags = ["-I"] if isolated else []
    said = subprocess.run([python, *flags, *arguments], stdout=subprocess.PIPE).stdout
    facts = system.read_facts(said.decode(errors="replace"))
    if not facts:
        raise OSError("the system's Python no longer starts")
    venvs.make_layer(ROOT + "/cell", SITE, facts, JOB, with_packages)
    replaced = system.module_files(evidence.distributions(SITE).keys() & facts["packages"].keys(), facts["paths"])
    if replaced:
        venvs.hide_replaced(SITE, replaced, JOB)
    return facts


def find_program(name: str, env: "dict[str, str]", work: str) -> str:
    """Raises LookupError for a program that is missing, or that would run in some other Python."""
    path = shutil.which(os.path.join(work, name) if "/" in name else name, path=env["PATH"])
    if path is None:
        raise LookupError(name)
    with open(path, "rb") as stream:
        first = stream.readline(200)
    own = path.startswith(env["PATH"].split(os.pathsep)[0])
    script = first.startswith(b"#!") and b"python" in first and b"/env " not in first
    if not own and (script or re.fullmatch(r"python[\d.]*t?", name)):
        raise LookupError(name)
    return path


def expand(words: "list[str]", env: "dict[str, str]") -> "list[str]":
    """No shell reads a command, so the harness's own variables are filled in here. Any other `$` stays text."""
    pattern = r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}"
    return [
        re.sub(pattern, lambda found: env.get(found.group(1) or found.group(2), found.group()), word) for word in words
    ]


def run(job: "dict[str, Any]", env: "dict[str, str]", scratch: str, kept_folder: str) -> "dict[str, object]":
    work, before = scratch + "/work", evidence.distributions(SITE)
    real_scratch, real_site = os.path.realpath(scratch), os.path.realpath(SITE)  # before the job can move them
    outcome: "dict[str, Any]" = {"python": sys.version.split()[0], "free_threaded": FREE_THREADED, "scratch": scratch}
    system = job.get("survey", {"packages": {}})
    outcome["python"] = system.get("version", outcome["python"])
    outcome["installed"] = {name: package["version"] for name, package in system["packages"].items()}
    outcome["installed"].update({name: version for name, (version, _) in before.items()})
    outcome["links_out"] = evidence.links_out(work)
    for number, (name, *arguments) in enumerate([*job["before"], job["command"]]):
        os.mkdir(f"{scratch}/reports/{number}")
        env["COMPATGRID_REPORTS"] = reports = f"{scratch}/reports/{number}"
        try:
            command = [find_program(name, env, work), *expand(arguments, env)]
        except LookupError:
            return {**outcome, "code": 127, "missing_program": name}
        disks, lifeline, log = [work, ROOT + "/cell"], "--lifeline" in sys.argv, supervisor.Log(scratch)
        outcome.update(supervisor.supervise(command, env, work, job["timeout"], job["memory"], disks, lifeline, log))
        outcome.update(
            evidence.about_processes(reports, outcome["pid"], SITE, work, system.get("sites")),
            in_gpu_check=number < len(job["before"]),
        )
        if outcome["code"]:
            break
    outcome["cuda"] = evidence.loaded_cuda(scratch + "/reports")
    after = evidence.distributions(SITE)
    changed = [name for name in {*before, *after} if before.get(name) != after.get(name)]
    outcome["changed_packages"] = {name: after[name][0] if name in after else None for name in changed}
    outcome.update(evidence.about_tests(reports, outcome["pid"], env["COMPATGRID_JUNIT"], job["is_script"]))
    if job["main_file"] and not outcome["code"]:
        outcome["uncalled_tests"] = evidence.uncalled_tests(os.path.join(work, job["main_file"]))
    if job["keep"] is not None:
        outcome.update(kept.gather(kept_folder, log, real_scratch, real_site, job["keep"]))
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


def clean_up(scratch: str) -> None:
    """Removes the job's files here, since the harness may have exited."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    shutil.rmtree(scratch, ignore_errors=True)


def read_job() -> "dict[str, Any]":
    """Python 3.6 may start in an ASCII locale, where it can hand on other text only as undecoded bytes."""

    def as_native(text: str) -> str:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))

    with open(JOB + "/job.json", encoding="utf-8") as stream:
        job: "dict[str, Any]" = json.load(stream)
    job["command"] = [as_native(word) for word in job["command"]]
    job["main_file"] = job["main_file"] and as_native(job["main_file"])
    job["env"] = {name: as_native(value) for name, value in job["env"].items()}
    return job


def main() -> None:
    job = read_job()
    scratch = os.environ.pop("COMPATGRID_SCRATCH", "/tmp/cell")
    kept_folder = os.environ.pop("COMPATGRID_KEPT", kept.IN_CONTAINER)
    try:
        os.makedirs(scratch, exist_ok=True)
        env = prepare(job, scratch)
        if "--shell" in sys.argv:
            signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs in the shell
            sys.exit(subprocess.call([shutil.which("bash") or "sh"], env=env, cwd=scratch + "/work"))
        if "--plain" in sys.argv:
            sys.exit(run_plainly(job, env, scratch + "/work"))
        supervisor.adopt_orphans()
        outcome = run(job, env, scratch, kept_folder)
    except supervisor.Abandoned:
        return
    except OSError as error:
        if "--plain" in sys.argv or "--shell" in sys.argv:
            sys.exit(str(error))
        outcome = {"problem": str(error)}
    finally:
        clean_up(scratch)
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()
