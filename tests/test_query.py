"""`gputape query`."""

import csv
import fcntl
import io
import os
import pty
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import termios

import pytest
from running import Running
from sql_support import (
    EAGER,
    FIXTURES,
    ODD_NAMES,
    WITH_WHEEL,
    export,
    make_every_kind,
    make_ranks,
    query,
    read,
    sql_command,
    tables,
)
from support import GPUTAPE, ROOT, gputape, report, wait_until

LIBDUCKDB = ROOT / ".venv/duckdb/lib/libduckdb.so"
ENDLESS_ROWS = "FROM range(1e18::BIGINT)"


@pytest.fixture(params=["wheel", "libduckdb"])
def engine(request):
    """The environment for each of the two ways to have DuckDB, which differ in version too."""
    if request.param == "wheel":
        return {}
    if not LIBDUCKDB.exists():
        pytest.skip("scripts/setup found no libduckdb")
    # A sanitizer's runtime would bring in the system's older C++ library first.
    return {
        "CONDA_PREFIX": str(LIBDUCKDB.parent.parent),
        "LD_LIBRARY_PATH": str(LIBDUCKDB.parent),
    }


def on_terminal(columns, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with Running([GPUTAPE, "query", *arguments], stdout=theirs, env=os.environ | WITH_WHEEL) as run:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                shown += os.read(ours, 1 << 16)
        run.finish()
    os.close(ours)
    return shown.decode().removesuffix("\r\n").split("\r\n")


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_totals_are_those_of_the_report(fixture, engine):
    sql = """SELECT full_name AS name, count(*) AS count, sum(duration_ns) AS total_ns,
             min(duration_ns) AS min_ns, count(*) FILTER (in_graph) AS in_graph
             FROM kernels GROUP BY ALL ORDER BY total_ns DESC, name"""
    rows = query(fixture, sql, env=engine)
    reported = sorted(report(fixture)["kernels"], key=lambda row: (-row["total_ns"], row["name"]))
    assert rows == [{key: row[key] for key in rows[0]} for row in reported]


def test_both_engines_write_the_same_parquet(engine, tmp_path):
    export(EAGER, tmp_path / "out", env=engine)
    assert read(tmp_path / "out", "kernels").to_pylist() == query(EAGER, "FROM kernels")


def test_values_and_unknowns(tape):
    make_every_kind(tape, "a")
    sql = """FROM kernels k, copies c, counters, metrics, gaps, losses, steps, processes p SELECT
             k.start_ns, k.duration_ns, k.launch_ns, k.rank, k.grid_z, c.launch_ns AS unseen,
             c.name, c.pageable, counters.value AS counter, metrics.value AS watts,
             gaps.value AS in_gap, losses.value AS lost, steps.value AS step, p.state, p.code"""
    assert [list(row.values()) for row in query(tape, sql)] == [
        [100, 10, 90, None, 3, None, "host_to_device", True, 0.25, 350.5, None, 12, 9, "signal", 9]
    ]


def test_several_tapes_a_period_and_a_join_of_a_table_with_itself(tmp_path):
    hosts = [make_ranks(tmp_path / f"{host}", only_host=host, steps=400) for host in (0, 1)]
    pairs = "SELECT count(*) AS n FROM steps a JOIN steps b USING (value)"
    assert sql_command("query", *hosts, pairs, "--csv").stdout.split()[1] == str(400 * 4 * 4)
    span = "SELECT min(start_ns + duration_ns) AS first, max(start_ns) AS last FROM kernels"
    (row,) = query(hosts[0], span, "--from", "10ms", "--to", "20ms")
    assert 10e6 <= row["first"] < 11e6 and 19e6 < row["last"] < 20e6


def test_what_the_tables_lack_is_said(tape):
    make_every_kind(tape, "a")
    assert "not in the tables: 12 events dropped" in sql_command("query", tape, "SELECT 1").stderr
    late = sql_command("query", tape, "SELECT 1", "--from", "1h", status=1)
    assert "after the end of the recording" in late.stderr


def test_any_type_becomes_json(engine):
    sql = """SELECT 1 AS a, 2 AS a, 2::HUGEINT << 100 AS huge, -0.5::DECIMAL(1, 1) AS decimal,
             'nan'::DOUBLE AS nan, -1 / 0 AS low, ['nan'::DOUBLE, '-inf', 1e300] AS list,
             {'NaN': '"NaN"', 'b': [true, false, NULL]} AS struct, DATE '2020-01-02' AS day,
             'a' || chr(0) AS nul, '' AS empty, NULL AS nothing"""
    assert query(EAGER, sql, env=engine) == [
        {"a": 1, "a_1": 2, "huge": 2 << 100, "decimal": -0.5, "nan": None, "low": None}
        | {"list": [None, None, 1e300], "struct": {"NaN": '"NaN"', "b": [True, False, None]}}
        | {"day": "2020-01-02", "nul": "a\\x00", "empty": "", "nothing": None}
    ]
    assert query(EAGER, "FROM marks", env=engine) == []


def test_odd_names_stay_text(tape):
    make_every_kind(tape, *ODD_NAMES)
    names, sql = list(ODD_NAMES.values()), "SELECT name FROM scopes ORDER BY pid"
    assert [row["name"] for row in query(tape, sql)] == names
    printable = [name.replace("\n", "\\x0a").replace("\x1b", "\\x1b") for name in names]
    rows = list(csv.reader(io.StringIO(sql_command("query", tape, sql, "--csv").stdout)))
    assert rows == [["name"], *([f"'{name}" if name[0] == "=" else name] for name in printable)]
    assert sql_command("query", tape, sql).stdout.splitlines()[2:] == printable
    shown = on_terminal(60, tape, sql)[2:]
    assert len(set(shown)) == len(names)
    assert all(line.isprintable() and len(line) <= 60 for line in shown)
    failed = sql_command("query", tape, "SELECT name::INT FROM scopes WHERE rank = 3", status=1)
    assert "\\x1b[2Jescape" in failed.stderr


def test_a_table_lines_up_and_a_terminal_gets_what_fits():
    sql = "FROM (VALUES ('a', 1), ('long', NULL), (NULL, 12345)) AS t(name, n)"
    expected = ["name      n", "----  -----", "a         1", "long   NULL", "NULL  12345"]
    assert on_terminal(80, EAGER, sql) == expected
    records = on_terminal(80, EAGER, "FROM kernels LIMIT 1")
    assert [line.split()[0] for line in records] == tables()["kernels"]
    assert max(map(len, records)) <= 80
    assert "the first 1,000 rows" in on_terminal(80, EAGER, ENDLESS_ROWS)[-1]
    piped = sql_command("query", EAGER, "FROM range(5000)").stdout.split()[2:]
    assert piped == list(map(str, range(5000)))


def test_a_script_from_standard_input_can_use_local_files(tmp_path, engine):
    script = """-- a comment first
        CREATE MACRO twice(x) AS 2 * x; COPY (SELECT 21 AS n) TO 'n.csv';
        SELECT twice(n) AS n FROM 'n.csv'; -- and last"""
    assert query(EAGER, "-", input=script, cwd=tmp_path, env=engine) == [{"n": 42}]
    plan = sql_command("query", EAGER, "EXPLAIN FROM kernels", env=engine).stdout
    assert "gputape_kernels" in plan.lower().replace(" ", "_") and "\\x0a" not in plan


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT nme FROM kernels", r'(?s)"nme" not found.*"name".*SELECT nme.*\^.*--tables'),
        ("FROM kernel", r"(?s)kernel does not exist.*kernels"),
        ("SELECT name::INT FROM kernels", "Could not convert"),
        (" ; ", "no statement"),
        ("INSERT INTO kernels SELECT * FROM kernels", "not a.? table"),
    ],
)
def test_bad_sql(sql, message, engine):
    done = sql_command("query", EAGER, sql, status=1, env=engine)
    assert re.search(message, done.stderr)
    assert not done.stdout


def test_a_late_error_leaves_no_valid_json(engine):
    sql = """SET threads = 1; SELECT if(range < 500_000, range, error('too far')) AS n
             FROM range(600_000)"""
    done = sql_command("query", EAGER, sql, "--json", status=1, env=engine)
    assert "too far" in done.stderr
    assert "]" not in done.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [EAGER],
        [EAGER, EAGER],
        ["SELECT 1"],
        [EAGER, "FROM", "kernels"],
        [EAGER, "FROM t", "--json", "--csv"],
    ],
)
def test_bad_usage(arguments):
    assert "usage: gputape query" in sql_command("query", *arguments, status=2).stderr


def test_nothing_is_downloaded(engine, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        ours = f"SET custom_extension_repository = '{url}'; "
        ours += f"SET autoinstall_extension_repository = '{url}'; "
        for sql, message in [
            (f"INSTALL httpfs FROM '{url}'", "neither installed nor loaded"),
            ("LOAD httpfs", "neither installed nor loaded"),
            (f"FROM '{url}/a.parquet'", "httpfs|disabled"),
            ("FROM sqlite_scan('a', 'b')", "sqlite_scanner"),
        ]:
            env = engine | {"HOME": str(tmp_path)}
            done = sql_command("query", EAGER, ours + sql, status=1, env=env)
            assert re.search(message, done.stderr)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not list(tmp_path.iterdir())


def test_ctrl_c_and_a_closed_pipe_end_it_and_leave_nothing(tmp_path):
    def start(sql):
        env = os.environ | WITH_WHEEL | {"TMPDIR": str(tmp_path)}
        return Running(
            [GPUTAPE, "query", EAGER, sql],
            env=env,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    with start(
        f"SET memory_limit = '64MB'; SET threads = 1; {ENDLESS_ROWS} ORDER BY -range"
    ) as run:
        wait_until(lambda: list(tmp_path.glob("*/*")) or run.poll(), timeout=120)
        run.send_signal(signal.SIGINT)
        run.finish(-signal.SIGINT)
    with start(ENDLESS_ROWS) as run:
        run.stdout.readline()
        run.stdout.close()
        assert run.wait(120) == -signal.SIGPIPE
        assert not run.stderr.read()
    assert not list(tmp_path.iterdir())


def test_without_duckdb_one_line_gives_the_cure(tmp_path):
    if b"libduckdb.so" in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True).stdout:
        pytest.skip("the system has a libduckdb")
    nothing = {"PATH": str(tmp_path), "LD_LIBRARY_PATH": ""}
    for done in (
        sql_command("query", EAGER, "SELECT 1", status=1, env=nothing),
        export(EAGER, tmp_path / "out", status=1, env=nothing),
        sql_command("query", EAGER, "SELECT 1", status=1, env={"GPUTAPE_DUCKDB": "libm.so.6"}),
    ):
        assert re.fullmatch(r"gputape: .*pip install duckdb.*\n", done.stderr)
    assert not (tmp_path / "out").exists()
    assert re.search("absent +SQL .*pip install duckdb", sql_command("doctor", env=nothing).stdout)
    assert re.search(r"ok +SQL +DuckDB v\d", sql_command("doctor").stdout)
    assert "kernels: " in gputape("query", "--tables", env=nothing).stdout


def test_the_current_folder_supplies_no_python_code(tmp_path):
    for module in ("_duckdb", "sysconfig"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit")
    assert query(EAGER, "SELECT 1 AS n", cwd=tmp_path) == [{"n": 1}]


def test_a_program_that_pip_installed_finds_the_duckdb_beside_it(tmp_path):
    program = tmp_path / "lib/python3.11/site-packages/gputape/bin/gputape"
    python = tmp_path / "bin/python3"
    program.parent.mkdir(parents=True)
    python.parent.mkdir()
    shutil.copy(GPUTAPE, program)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o700)
    answer = subprocess.check_output([program, "query", EAGER, "SELECT 42"], env={"PATH": "/none"})
    assert answer.split()[-1] == b"42"


def test_the_manual_lists_the_tables_and_its_queries_give_the_planted_answers(tape):
    manual = (ROOT / "docs/export.md").read_text()
    listing = manual.split("## SQL")[1].split("### Queries")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*)", listing, re.M))
    assert list(rows) == list(tables())
    for table in ("processes", "devices", "recording"):
        assert all(f"`{column}`" in rows[table] for column in tables()[table])
    make_ranks(tape, late_rank=2, steps=10)
    kernels, scopes, pauses, steps, waits, power = re.findall(r"```sql\n(.*?)```", manual, re.S)
    assert query(EAGER, kernels)[0]["total_ns"] == report(EAGER)["kernels"][0]["total_ns"]
    assert {row["scope"]: round(row["gpu_ms"] * 1e6) for row in query(tape, scopes)} == {
        row["path"]: row["gpu_ns"]
        for row in report(tape)["scopes"]
        if row["depth"] and row["gpu_ns"]
    }
    assert query(tape, pauses)[0]["pause_ns"] > 2e6
    assert query(tape, steps)[0]["gpu_ns"] == pytest.approx(2.802e6, abs=2000)
    assert query(tape, waits)[0] == {"rank": 2, "waited_ns": 0}
    (reported,) = (row for row in report(EAGER)["metrics"] if row["name"] == "gpu_power")
    assert [row["watts"] for row in query(EAGER, power)] == [pytest.approx(reported["mean"])]
