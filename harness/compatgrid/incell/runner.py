"""Runs the job that job.json describes, and prints the outcome as one line of JSON.

With --live, earlier lines of JSON carry the job's output as it comes.
Beside this folder lie `runtime`, `cell` and the job's other folders.
With --plain the job simply runs, for a person to watch. With --shell, a shell runs in its place.
"""

import json
import marshal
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

    from compatgrid.incell import checkout_scan, descendants, evidence, job_log, kept, supervisor, venvs
else:
    sys.path.insert(0, os.path.dirname(os.path.abspath(__file__)))
    import checkout_scan
    import descendants
    import evidence
    import job_log
    import kept
    import supervisor
    import venvs

JOB = os.path.dirname(os.path.abspath(__file__))
ROOT = os.path.dirname(JOB)
FREE_THREADED = "t" in sys.abiflags
ABI_FLAG = "t" if FREE_THREADED else ""
SITE = f"{ROOT}/cell/lib/python{sys.version_info.major}.{sys.version_info.minor}{ABI_FLAG}/site-packages"
HAS_LIFELINE = "--lifeline" in sys.argv  # the harness holds our standard input open for as long as it wants the job
OWN_VARIABLE = re.compile(r"\$(COMPATGRID_[A-Z]+)|\$\{(COMPATGRID_[A-Z]+)\}")
NOT_FOUND = 127  # a shell's exit code for a missing program


def prepare(job: "dict[str, Any]", scratch: str) -> "dict[str, Any] | None":
    """Sets up this process and the job's folders. Returns the survey of the Python that the cell is a layer on."""
    os.umask(0o022)
    # `nohup` and `&` leave these ignored, for children too.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)

    survey = None
    if job["system"]:
        survey = layer_above_system(isolated=job["conda"], with_packages=job["system"] == "packages")
    take_files(scratch + "/work")
    if not job["is_build"]:
        system_paths = survey["paths"] if survey else []
        checkout_scan.guard_imports(scratch + "/work", [SITE, *system_paths])
    for name in ("home", "tmp", "reports"):
        os.mkdir(f"{scratch}/{name}")
    return survey


def job_variables(job: "dict[str, Any]", scratch: str) -> "dict[str, str]":
    """Returns the environment variables that the job's commands get."""
    # Those that start with PYTHON come from a base image.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    user = user_name()
    env.update(
        HOME=scratch + "/home",
        TMPDIR=scratch + "/tmp",
        USER=user,
        LOGNAME=user,
        SHELL="/bin/sh",
        LANG="C.UTF-8",
        PWD=scratch + "/work",
        PYTHONUNBUFFERED="compatgrid",
        COMPATGRID_JUNIT=scratch + "/junit.xml",
        COMPATGRID_WORK=scratch + "/work",
        COMPATGRID_TMP=scratch + "/tmp",
        COMPATGRID_VENV=ROOT + "/cell",
        COMPATGRID_SITE=SITE,
    )
    for name in job["pass_env"]:
        if name in os.environ:
            env[name] = os.environ[name]
    env.update(job["env"])

    for name, places in job["paths"].items():
        folders = [os.path.join(ROOT, place) for place in places]
        if name in ("PATH", "LD_LIBRARY_PATH") and env.get(name):
            folders.append(env[name])
        env[name] = os.pathsep.join(folders)
    for name in job["env"]:
        (env[name],) = expand([env[name]], env)

    if not job["conda"]:
        return env
    activated = venvs.activate(env)
    for name in (*job["env"], *job["pass_env"]):  # the user's own values win over those of conda's packages
        if name in env and name != "PATH":
            activated[name] = env[name]
    return activated


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run under an id that its image does not know
        return "cell"


def take_files(work: str) -> None:
    """Puts the job's files into the working folder.

    With a lifeline, the job's folder is on the host and serves this run alone, so its files can be moved.
    """
    if HAS_LIFELINE:
        with suppress(OSError):  # they are on another file system
            os.rename(JOB + "/work", work)
            return
    shutil.copytree(JOB + "/work", work, symlinks=True)


def layer_above_system(*, isolated: bool, with_packages: bool) -> "dict[str, Any]":
    """Makes the cell a layer above this Python. Returns the survey of this Python, as a user would start it.

    An `isolated` Python sees no packages but its own.
    """
    if TYPE_CHECKING:
        from compatgrid.incell import system
    else:
        import system
    python, *arguments = system.survey_command(sys.executable)
    flags = ["-I"] if isolated else []
    output = subprocess.run([python, *flags, *arguments], stdout=subprocess.PIPE).stdout
    survey = system.read_facts(output.decode(errors="replace"))
    if not survey:
        raise OSError("the system's Python no longer starts")

    venvs.make_layer(ROOT + "/cell", SITE, survey, JOB, with_packages)
    replaced_packages = evidence.distributions(SITE).keys() & survey["packages"].keys()
    replaced_files = system.module_files(replaced_packages, survey["paths"])
    if replaced_files:
        venvs.hide_replaced(SITE, replaced_files, JOB)
    return survey


def find_program(name: str, env: "dict[str, str]", work: str) -> "str | None":
    """Returns the program's path, or None if it is missing or would run in some other Python than the cell's."""
    wanted = os.path.join(work, name) if "/" in name else name
    path = shutil.which(wanted, path=env["PATH"])
    if path is None:
        return None
    with open(path, "rb") as stream:
        first_line = stream.readline(200)
    cells_programs = env["PATH"].split(os.pathsep)[0]
    if path.startswith(cells_programs):
        return path
    names_a_python = first_line.startswith(b"#!") and b"python" in first_line and b"/env " not in first_line
    if names_a_python or re.fullmatch(r"python[\d.]*t?", name):
        return None
    return path


def expand(words: "list[str]", env: "dict[str, str]") -> "list[str]":
    """Fills in the harness's own variables, since no shell reads a command. Any other `$` stays text."""

    def value_of(found: "re.Match[str]") -> str:
        name = found.group(1) or found.group(2)
        return env.get(name, found.group())

    return [OWN_VARIABLE.sub(value_of, word) for word in words]


def describe_environment(survey: "dict[str, Any] | None", own: "dict[str, evidence.Installation]") -> "dict[str, Any]":
    """Returns the outcome's fields about Python and the packages. The cell's `own` hide the system's."""
    python = sys.version.split()[0]
    installed = {}
    if survey:
        python = survey["version"]
        for name, package in survey["packages"].items():
            installed[name] = package["version"]
    for name, installation in own.items():
        installed[name] = installation.version
    return {"python": python, "free_threaded": FREE_THREADED, "installed": installed}


def run(
    job: "dict[str, Any]", survey: "dict[str, Any] | None", env: "dict[str, str]", scratch: str, kept_folder: str
) -> "dict[str, object]":
    """Runs the job's GPU checks and then its command, up to the first that fails. Returns the outcome."""
    work = scratch + "/work"
    packages_before = evidence.distributions(SITE)
    # These are resolved before the job can move them.
    real_scratch = os.path.realpath(scratch)
    real_site = os.path.realpath(SITE)
    system_sites = survey["sites"] if survey else None

    outcome = describe_environment(survey, packages_before)
    outcome["scratch"] = scratch
    outcome["links_out"] = evidence.links_out(work)

    for number, (name, *arguments) in enumerate([*job["before"], job["command"]]):
        reports = f"{scratch}/reports/{number}"
        os.mkdir(reports)
        env["COMPATGRID_REPORTS"] = reports
        if job["only_tests"]:
            with open(reports + "/only-tests", "wb") as stream:  # for suite_report.py
                marshal.dump(job["only_tests"], stream)
        program = find_program(name, env, work)
        if program is None:
            outcome.update(code=NOT_FOUND, missing_program=name)
            return outcome
        log = job_log.Log(scratch, live="--live" in sys.argv)
        watcher = supervisor.Supervisor(log, job["timeout"], job["memory"], [work, ROOT + "/cell"], HAS_LIFELINE)
        outcome.update(watcher.run([program, *expand(arguments, env)], env, work))
        log.finish()
        outcome.update(evidence.about_processes(reports, outcome["pid"], SITE, work, system_sites))
        outcome["in_gpu_check"] = number < len(job["before"])
        if outcome["code"]:
            break

    outcome["cuda"] = evidence.loaded_cuda(scratch + "/reports")
    outcome["changed_packages"] = evidence.changed_packages(packages_before, SITE)
    outcome.update(evidence.about_tests(reports, outcome["pid"], env["COMPATGRID_JUNIT"], job["is_script"]))
    if not job["is_script"] and not job["is_build"]:
        outcome.update(find_missed_packages(outcome, reports, env["PATH"]))
    if job["main_file"] and not outcome["code"]:
        outcome["uncalled_tests"] = find_uncalled_tests(os.path.join(work, job["main_file"]))
    if job["keep"] is not None:  # only a scenario keeps anything
        outcome.update(kept.gather(kept_folder, log, real_scratch, real_site, job["keep"]))
    return outcome


def find_missed_packages(outcome: "dict[str, Any]", reports: str, path: str) -> "dict[str, object]":
    # Only a command needs these modules.
    if TYPE_CHECKING:
        from compatgrid.incell import suite_report, system_tools
    else:
        import suite_report
        import system_tools
    sought = []
    for program, node, is_own in evidence.sought_programs(reports):
        sought.append((program, suite_report.pytest_id(node), is_own))
    return system_tools.missed_packages(outcome, sought, path)


def find_uncalled_tests(script: str) -> "list[str]":
    # Few jobs need this module, and the `ast` that it imports is slow to load.
    if TYPE_CHECKING:
        from compatgrid.incell import uncalled
    else:
        import uncalled
    return uncalled.uncalled_tests(script)


def run_plainly(job: "dict[str, Any]", env: "dict[str, str]", work: str) -> int:
    """Runs the job with its output on ours, and returns its exit code as a shell would."""
    for command in [*job["before"], job["command"]]:
        try:
            code = subprocess.call(expand(command, env), env=env, cwd=work, timeout=job["timeout"])
        except subprocess.TimeoutExpired:
            sys.exit("Timeout: still running after {:g} s".format(job["timeout"]))
        if code < 0:  # the number of the signal that killed it
            return 128 - code
        if code:
            return code
    return 0


def run_shell(env: "dict[str, str]", work: str) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for what runs in the shell
    return subprocess.call([shutil.which("bash") or "sh"], env=env, cwd=work)


def clean_up(scratch: str) -> None:
    """Removes the job's files here, since the harness may have exited."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    shutil.rmtree(scratch, ignore_errors=True)


def read_job() -> "dict[str, Any]":
    """Reads job.json, which backends/job_folder.py wrote."""
    with open(JOB + "/job.json", encoding="utf-8") as stream:
        job: "dict[str, Any]" = json.load(stream)
    job["command"] = [as_native(word) for word in job["command"]]
    if job["main_file"]:
        job["main_file"] = as_native(job["main_file"])
    job["env"] = {name: as_native(value) for name, value in job["env"].items()}
    return job


def as_native(text: str) -> str:
    """Returns a string that reaches the system as the UTF-8 of this text.

    Python 3.6 may start in an ASCII locale, where it can hand on other text only as undecoded bytes.
    """
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


def main() -> None:
    job = read_job()
    scratch = os.environ.pop("COMPATGRID_SCRATCH", "/tmp/cell")
    kept_folder = os.environ.pop("COMPATGRID_KEPT", kept.IN_CONTAINER)
    try:
        os.makedirs(scratch, exist_ok=True)
        survey = prepare(job, scratch)
        env = job_variables(job, scratch)
        if "--shell" in sys.argv:
            sys.exit(run_shell(env, scratch + "/work"))
        if "--plain" in sys.argv:
            sys.exit(run_plainly(job, env, scratch + "/work"))
        descendants.adopt_orphans()
        outcome = run(job, survey, env, scratch, kept_folder)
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
