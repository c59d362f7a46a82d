"""Run each page's Python blocks, and rewrite the `text` block that follows one with its output."""

import argparse
import contextlib
import io
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

DOCS = Path(__file__).resolve().parent
BLOCKS = re.compile(r"```python\n(.*?)```(\n\n```text\n.*?```)?", re.DOTALL)
RECIPE_FILES = ("carparts", "rossmann", "vic_elec")


def with_outputs(page: str) -> str:
    names = {"__name__": "__main__"}

    def run(block: re.Match[str]) -> str:
        printed = io.StringIO()
        names["print"] = partial(print, file=printed)  # Lightning's own reports are left out.
        exec(block[1], names)
        output = "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
        return f"```python\n{block[1]}```" + (f"\n\n```text\n{output}\n```" if block[2] else "")

    return BLOCKS.sub(run, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=sorted(DOCS.glob("*.md")))
    parser.add_argument("--data-dir", type=Path, required=True, help="holds the recipes' data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in RECIPE_FILES:
            shutil.copy(options.data_dir / "business" / f"{name}.parquet", folder)
        for page in [path.resolve() for path in options.pages]:
            if "```text" in (text := page.read_text("utf-8")):
                with contextlib.chdir(folder):
                    page.write_text(with_outputs(text), "utf-8")


if __name__ == "__main__":
    main()
