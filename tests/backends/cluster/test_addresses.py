"""What `--cluster` refuses, and how it says that it cannot connect."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Security

from compatgrid.backends.cluster.addresses import scheduler_address
from compatgrid.backends.cluster.calls import Message
from compatgrid.backends.cluster.link import connect
from compatgrid.base.errors import HarnessError, UsageError


@pytest.mark.parametrize(
    ("given", "has_tls", "insists", "address"),
    [
        ("tcp://127.0.0.1:8786", False, False, "tcp://127.0.0.1:8786"),
        ("localhost:8786", False, False, "tcp://localhost:8786"),
        ("tcp://[::1]:8786", True, False, "tcp://[::1]:8786"),
        ("head.test:8786", True, False, "tls://head.test:8786"),
        ("head.test:8786", False, True, "tcp://head.test:8786"),
    ],
)
def test_an_address_is_completed(given, has_tls, insists, address):
    assert scheduler_address(given, has_tls=has_tls, allow_unencrypted=insists) == address


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("tcp://10.77.0.1:8786", "--allow-unencrypted"),
        ("localhost.test:8786", "not encrypted"),
        ("tls://head.test:8786", "needs certificates"),
        ("tcp://127.0.0.1", "not a scheduler's address"),
        ("tcp://127.0.0.1:port", "not a scheduler's address"),
        ("ws://127.0.0.1:8786", "not a scheduler's address"),
        ("slrum", "give local, slurm"),
        ("~no-such-user/file", "cannot read"),
        ("", "give local, slurm"),
    ],
)
def test_an_address_is_refused(given, words):
    with pytest.raises(UsageError, match=words):
        scheduler_address(given, has_tls=False, allow_unencrypted=False)


def test_the_address_in_a_scheduler_file_is_checked_too(tmp_path):
    for text, words in {'\ufeff{"address": "tcp://10.77.0.1:1"}\r\n': "not encrypted", "[]": "no scheduler"}.items():
        (tmp_path / "file").write_text(text, encoding="utf-8")
        with pytest.raises(UsageError, match=words):
            scheduler_address(str(tmp_path / "file"), has_tls=False, allow_unencrypted=False)


@pytest.mark.parametrize(
    ("setting", "value", "code", "words"),
    [
        ("DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "1s", 3, "cannot connect"),
        ("DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True", 3, "cannot connect"),
        ("DISTRIBUTED__COMM__TLS__CA_FILE", "ca.pem", 2, "set client.cert"),
        ("DISTRIBUTED__COMM__TLS__MIN_VERSION", "9", 2, "min-version"),
        ("CONFIG", "broken.yaml", 2, "broken.yaml"),
    ],
)
def test_a_silent_port_or_a_bad_setting_gives_one_line(cli, setting, value, code, words):
    cli.write("repro.py", "")
    cli.write("broken.yaml", "a: [")
    env = cli.env | {"COMPATGRID_CACHE": str(cli.cache), f"DASK_{setting}": value}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        command = [sys.executable, "-c", "from compatgrid.cli import main; main()", "run", "repro.py"]
        command += ["--axis", "python=3.11", "--cluster", f"127.0.0.1:{silent.getsockname()[1]}"]
        done = subprocess.run(command, cwd=cli.folder, env=env, capture_output=True, text=True, timeout=55)
    assert (done.returncode, words in done.stderr, done.stderr.count("\n")) == (code, True, 1), done.stderr


def test_another_kind_of_server_is_named_as_such():
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(30)
        answered = pool.submit(
            lambda: (peer := server.accept()[0]).sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n") or peer
        )
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(HarnessError, match="another kind of server"), connect(address, Security(), 30):
            pass
        answered.result().close()


def test_a_message_does_not_show_what_it_holds():
    assert "secret" not in f"{Message('secret', b'secret')!r}"


def test_without_dask_only_the_flag_is_refused(cli):
    cli.write("repro.py", "")
    program = "import sys; sys.modules.update(dask=None, distributed=None); from compatgrid.cli import main; main()"
    command = [sys.executable, "-c", program, "run", "repro.py", "--axis", "python=3.11"]
    options = {"cwd": cli.folder, "env": cli.env | {"COMPATGRID_CACHE": str(cli.cache)}, "capture_output": True}
    assert subprocess.run(command, **options).returncode == 0
    refused = subprocess.run([*command, "--cluster", "local"], **options)
    assert (refused.returncode, b"install compatgrid[cluster]" in refused.stderr) == (2, True)
