"""The flags that every reproduction takes."""

import argparse
import textwrap
from collections.abc import Collection
from pathlib import Path
from typing import Any


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, got {text}")
    return int(text)


def parse_options(
    name: str,
    description: str | None,
    presets: dict[str, dict[str, Any]],
    **choices: Collection[Any],
) -> argparse.Namespace:
    """Read the command line. Each setting of a preset has a flag, which overrides it.

    Parameters
    ----------
    presets
        The settings of the `"default"` run, and what `"quick"` and `"full"` change.
    choices
        The values that a setting can hold, where they are few.
    """
    parser = argparse.ArgumentParser(description=description)
    size = parser.add_mutually_exclusive_group()
    for preset, meaning in (("quick", "about two minutes"), ("full", "the paper's whole protocol")):
        size.add_argument(
            f"--{preset}", dest="preset", action="store_const", const=preset, help=meaning
        )
    parser.add_argument("--data-dir", type=Path, help="read the data here, and download nothing")
    parser.add_argument(
        "--output", type=Path, default=Path("results", name), help="default: %(default)s"
    )
    parser.add_argument("--jobs", type=count, help="default: every core, or one with a GPU")
    parser.add_argument("--dask", metavar="ADDRESS", help="fit on the cluster of this scheduler")
    parser.add_argument("--dry-run", action="store_true", help="count the fits, and stop")
    for setting, default in presets["default"].items():
        many = isinstance(default, list)
        kind = type(default[0] if many else default)
        parser.add_argument(
            f"--{setting.replace('_', '-')}",
            nargs="+" if many else None,
            type=count if kind is int else kind,
            choices=choices.get(setting),
            help=textwrap.shorten(f"default: {default}", 200),
        )
    options = parser.parse_args()
    for setting, value in (presets["default"] | presets.get(options.preset, {})).items():
        if getattr(options, setting) is None:
            setattr(options, setting, value)
    return options
