"""`make bench`. It runs on Linux, with the programs that `.ci/install` installs."""

import argparse
import shutil
from pathlib import Path

from bench import (
    burst,
    clients,
    compare,
    curation,
    fairness,
    files,
    instructions,
    items,
    logins,
    paging,
    plans,
    scaling,
    scripts,
    sign_in,
    soak,
    tasks,
    usage,
    walks,
)
from bench.processes import TOOLS, upstream
from bench.tables import hardware

parser = argparse.ArgumentParser("python -m bench")
parser.add_argument(
    "part",
    nargs="?",
    default="compare",
    choices=[
        "compare",
        "scaling",
        "burst",
        "soak",
        "fairness",
        "instructions",
        "curation",
        "scripts",
        "plans",
        "sign-in",
        "logins",
        "hosts",
        "files",
        "paging",
        "walks",
        "items",
        "usage",
        "usage-reports",
        "clients",
        "client-limits",
        "tasks",
    ],
)
parser.add_argument("--seconds", type=int, default=3, help="of one measurement")
parser.add_argument("--rounds", type=int, default=3, help="measurements of each figure")
parser.add_argument("--minutes", type=int, default=10, help="of the soak")
parser.add_argument("--only", default="", help="a part of the titles of the fairness loads to run")
parser.add_argument("--against", metavar="REV", help="a git revision to compare instructions with")
parser.add_argument("--chart", type=Path, default=TOOLS / "performance.svg")
options = parser.parse_args()
if not (shutil.which("wrk") and (TOOLS / "js").exists()):
    parser.error("wrk or Node is missing: run .ci/install")

print(hardware())
with upstream() as url:
    match options.part:
        case "compare":
            compare.run(url, options.seconds, options.rounds, options.chart)
        case "scaling":
            scaling.run(url, options.seconds, options.rounds)
        case "burst":
            burst.run(url, options.rounds)
        case "instructions":
            instructions.run(url, options.against)
        case "curation":
            curation.run(url)
        case "scripts":
            scripts.run(url, options.rounds)
        case "plans":
            plans.run(options.rounds)
        case "fairness":
            fairness.run(url, options.only)
        case "sign-in":
            sign_in.run(options.rounds)
        case "logins":
            logins.cost(url)
        case "hosts":
            logins.hosts(url)
        case "paging":
            paging.run(options.rounds)
        case "walks":
            walks.run()
        case "items":
            items.run(options.rounds)
        case "files":
            files.run()
        case "usage":
            usage.cost(url)
        case "usage-reports":
            usage.reports()
        case "clients":
            clients.cost(options.rounds)
        case "tasks":
            tasks.run(url, options.seconds, options.rounds)
        case "client-limits":
            clients.limits()
        case "soak":
            soak.run(url, options.minutes)
