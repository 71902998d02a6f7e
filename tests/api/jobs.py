"""Runs the programs of this folder, and picks reports apart."""

from support import BUILD, run_program

JOBS = BUILD / "tests" / "api"


def run(*command, env=None):
    return run_program(command, env=env).stdout


def counts(rows, key="name"):
    return {row[key]: row["count"] for row in rows}


def misuse(found):
    return counts(found["misuse"], "what")
