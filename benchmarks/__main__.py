"""Times the product on mocks from a fresh seed. Run nothing else meanwhile."""

import argparse
import secrets

from benchmarks import area, commands, condense, cores, features, fields, sampling

SUITES = {
    "sampling": sampling.cases,
    "beams": sampling.beams,
    "fields": fields.cases,
    "area": area.growth,
    "cores": cores.gains,
    "condense": condense.cases,
    "commands": commands.small,
    "large": commands.large,
    "features": features.small,
    "large_features": features.large,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    given = parser.parse_args()
    if unknown := set(given.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    print(f"seed {given.seed}")
    for name in given.suites or SUITES:
        print(f"\n{name}", flush=True)
        SUITES[name](given.seed)
