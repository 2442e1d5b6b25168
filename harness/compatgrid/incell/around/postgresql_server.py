"""A cell's PostgreSQL. It is managed through a socket in its folder, and the job reaches it on loopback."""

import os
import signal
from urllib.parse import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from compatgrid.incell.around import loopback, server_process, unprivileged
else:
    import loopback
    import server_process
    import unprivileged

SUPERUSER = "postgres"
FIRST_DATABASES = ("postgres", "template0", "template1")
NO_SYNCING = ("-c", "fsync=off", "-c", "synchronous_commit=off", "-c", "full_page_writes=off")


class PostgresqlServer(server_process.ServerProcess):
    name = "postgresql"
    programs = ("pg_*", "psql", "pgbench", "postgres", "initdb", "*db", "createuser", "dropuser")
    stop_signal = signal.SIGQUIT  # after SIGKILL, its shared memory would stay
    ready_words = "ready to accept connections"

    def start(self, saved: str) -> None:
        # Other users of the host can reach its loopback, and a superuser can run programs.
        self._password = self.options["password"] or (SUPERUSER if self.is_private else os.urandom(12).hex())
        method = "trust" if self.is_private else "md5"
        unprivileged.hand_over(self.folder)
        cluster = ("-D", self.folder + "/data")
        access = ("-U", SUPERUSER, "--auth-local=trust", f"--auth-host={method}")
        language = ("-E", "UTF8", f"--locale={self.options['locale']}", "--lc-messages=C")
        self.run_tool("did not start", "initdb", *cluster, *access, *language, "-N")
        address = ("-h", ",".join(loopback.addresses()), "-p", str(self.port), "-k", self.folder)
        self.launch("postgres", *cluster, *address, *NO_SYNCING)

        if os.path.exists(saved):
            with open(saved, "rb") as stream:
                script = stream.read().replace(f"\nCREATE ROLE {SUPERUSER};".encode(), b"", 1)
            self._run_sql("could not load the data of `setup`", script)
            statements = []
        else:
            statements = self._first_statements()
        password = self._password.replace("'", "''")
        for user in {SUPERUSER, self.options["user"]}:
            statements.append(f"ALTER ROLE \"{user}\" PASSWORD '{password}';")
        self._run_sql("could not make the user and the databases", "\n".join(statements).encode())

    def save(self, saved: str) -> None:
        script = self.run_tool("could not save the data of `setup`", "pg_dumpall", *self._as_superuser())
        with open(saved, "wb") as stream:
            stream.write(script)

    def variables(self) -> "dict[str, str]":
        user = self.options["user"]
        database = self._databases()[0]
        password = self._password.encode()
        return {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(self.port),
            "PGUSER": user,
            "PGPASSWORD": os.fsdecode(password),
            "PGDATABASE": database,
            "DATABASE_URL": f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{database}",
        }

    def check(self) -> None:
        super().check()
        has_random_password = not self.is_private and not self.options["password"]
        if has_random_password and "password authentication failed" in self.log():
            raise OSError(
                "postgresql refused the scenario's password, since the cell shares the host's network and so needs"
                " the right one; use PGPASSWORD, or name it: `services: {postgresql: {password: ...}}`"
            )

    def prepare_child(self) -> None:
        unprivileged.leave_root()  # first, since a change of user undoes the rest
        super().prepare_child()

    def _databases(self) -> "list[str]":
        """Returns the databases to make. As in PostgreSQL's own image, the default has the user's name."""
        return list(self.options["database"] or [self.options["user"]])

    def _first_statements(self) -> "list[str]":
        """Returns SQL that makes the user and the databases. The matrix file allows no quote in their names."""
        user = self.options["user"]
        statements = []
        if user != SUPERUSER:
            statements.append(f'CREATE ROLE "{user}" LOGIN SUPERUSER CREATEDB CREATEROLE REPLICATION;')
        for database in sorted(set(self._databases()).difference(FIRST_DATABASES)):
            statements.append(f'CREATE DATABASE "{database}" OWNER "{user}";')
        return statements

    def _run_sql(self, failure: str, script: bytes) -> None:
        self.run_tool(failure, "psql", *self._as_superuser(), "-Xq", "-v", "ON_ERROR_STOP=1", stdin=script)

    def _as_superuser(self) -> "tuple[str, ...]":
        return "-h", self.folder, "-p", str(self.port), "-U", SUPERUSER
