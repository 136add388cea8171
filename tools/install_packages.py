"""Installs packages of conda-forge into a prefix, with no conda program. tools/setup runs it.

Its arguments are the prefix, a folder for downloads, and the packages as NAME=VERSION.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def main(prefix: Path, downloads: Path, packages: list[str]) -> None:
    records = await solve(
        [os.environ.get("WEIR_CONDA_FORGE", "conda-forge")],
        packages,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
