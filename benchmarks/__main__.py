"""Every benchmark, or those named: python -m benchmarks [NAME ...]"""

import sys
from importlib import import_module

NAMES = ("chat", "population", "classics", "reading", "viewing")

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        module.main()
