"""Time every feature beside plain Darts, on a GPU if there is one. Run it on an idle machine."""

import argparse

from timing.check import check
from timing.epochs import AUGMENTERS, INPUTS, MODELS, epochs
from timing.fits import fits
from timing.growth import growth
from timing.kernel import kernel
from timing.tools import commands, tools

PARTS = {part.__name__: part for part in (kernel, epochs, fits, check, growth, tools, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    group = parser.add_argument_group("epochs")
    group.add_argument("--augment", nargs="+", default=AUGMENTERS)
    group.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    group.add_argument("--models", nargs="+", choices=MODELS, help="default: each input's own")
    group.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    for name in options.only:
        table = PARTS[name](options)
        print(f"{name}: {PARTS[name].__doc__}\n{table.round(2).to_string(na_rep='')}\n", flush=True)


if __name__ == "__main__":
    main()
