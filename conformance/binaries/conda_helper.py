"""Lists or installs conda packages. This is the only code that loads py-rattler, and it runs as a program.

    conda_helper.py versions|install 'SPEC...' CHANNEL INDEX_CACHE FOLDER

py-rattler's threads can abort the interpreter as it shuts down, so the program ends with `os._exit`.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, Subdir, VirtualPackage, install, solve


async def _main(command: str, specs: str, channel: str, index_cache: str, folder: str) -> None:
    gateway = Gateway(cache_dir=Path(index_cache))
    if command == "versions":
        found = await gateway.query([channel], [Subdir.current()], [specs], recursive=False)
        print(*{str(record.version) for records in found for record in records}, flush=True)
        return
    records = await solve([channel], specs.split(), gateway=gateway, virtual_packages=VirtualPackage.detect())
    # rattler checks each package against the sha256 in the index.
    await install(records, Path(folder, "prefix"), cache_dir=Path(folder, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_main(*sys.argv[1:]))
    except Exception as error:
        print(*str(error).split(), flush=True)
        os._exit(1)
    os._exit(0)
