"""`make bench`. It runs on Linux, with the programs that `.ci/install` installs."""

import argparse
import shutil
from pathlib import Path

from bench import burst, compare, scaling, soak
from bench.stage import TOOLS, upstream
from bench.tables import hardware

parser = argparse.ArgumentParser("python -m bench")
parser.add_argument(
    "part", nargs="?", default="compare", choices=["compare", "scaling", "burst", "soak"]
)
parser.add_argument("--seconds", type=int, default=3, help="of one measurement")
parser.add_argument("--rounds", type=int, default=3, help="measurements of each figure")
parser.add_argument("--minutes", type=int, default=10, help="of the soak")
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
        case "soak":
            soak.run(url, options.minutes)
