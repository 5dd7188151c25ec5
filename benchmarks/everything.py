"""Every figure of speed and memory, each beside its peer or baseline. It takes over an hour on two cores.

python benchmarks/everything.py [NAME]... [--quick]

The peers are installed on first use, each into an environment of its own under .venv/peers. redstring needs Python
3.13, which uv takes from the machine or downloads. A benchmark whose peer cannot be installed runs without it.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PEERS = {
    "consolidation": [("--redstring", "3.13", ["redstring==0.13.*"]), ("--splink", sys.executable, ["splink==5.*"])],
    "gate": [("--zen", sys.executable, ["zen-engine==2.1.*"])],
    "llm": [("--lightrag", sys.executable, ["lightrag-hku==1.5.*", "openai"])],
    "changes": [("--cocoindex", sys.executable, ["cocoindex==1.0.*"])],
}
QUICK = {
    "words": "--words 2000 --parts",
    "consolidation": "--names 200 --sizes 500 5000",
    "gate": "--decisions 20000 --repeats 1",
    "emit": "--emits 200 --names 1000",
    "llm": "--notes 10 --many-notes 30 --slow-notes 30",
    "slack": "--messages 1000 10000",
    "growth": "--size 100",
    "watch": "--notes 5 --turns 3 --files 200 --call 20",
    "ticks": "",
    "remote_sources": "--size 200",
    "scale": "--size 1000",
    "scale --files": "--size 1000",
    "changes": "--sizes 200 2000",
    "queries": "--size 1000",
    "readers": "--size 1000",
    "walks": "--size 1000",
    "serving pages": "--size 1000",
    "serving emits": "--size 1000 --emits 500",
    "serving mixed": "--size 200 --seconds 5",
    "exports": "10000",
}
"""Each benchmark, with the arguments that make it small."""


def peer(option: str, python: str, packages: list[str]) -> list[str]:
    uv, home = Path(sys.executable).with_name("uv"), HERE.parent / ".venv/peers" / option.lstrip("-")
    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        steps = (
            ["venv", "--python", python, home],
            ["pip", "install", "--compile-bytecode", "--python", home, *packages],
        )
        if any(subprocess.run([uv, "--quiet", *step], check=False).returncode for step in steps):
            print(f"{packages[0]} could not be installed, so it is left out.\n", flush=True)
            return []
        (home / "ready").touch()
    return [option, str(home / "bin/python")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all")
    parser.add_argument("--quick", action="store_true", help="at small sizes, to see that they run")
    options = parser.parse_args()
    if unknown := set(options.names) - (known := {benchmark.split()[0] for benchmark in QUICK}):
        parser.error(f"there is no {', '.join(unknown)}. Choose from: {', '.join(sorted(known))}.")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark, small in QUICK.items():
            name, *arguments = benchmark.split()
            if name in (options.names or known):
                print(f"\n## {benchmark}\n", flush=True)
                arguments += small.split() if options.quick else []
                arguments += [argument for one in PEERS.get(name, ()) for argument in peer(*one)]
                is_of_the_team = name in ("queries", "walks", "serving") and "mixed" not in benchmark
                arguments += ["--folder", str(Path(scratch, "team"))] if is_of_the_team else []
                if subprocess.run([sys.executable, HERE / f"{name}.py", *arguments], check=False).returncode:
                    failed.append(benchmark)
    sys.exit(f"\nThese failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
