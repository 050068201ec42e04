"""The only code that loads py-rattler, run as a program of its own.

py-rattler's threads can abort the interpreter at exit, after a good install. So the answer goes to a file,
and nobody reads this program's exit status.

    conda_helper.py ANSWER_FILE INDEX_CACHE CHANNEL versions PACKAGE
    conda_helper.py ANSWER_FILE INDEX_CACHE CHANNEL install 'SPEC...' FOLDER
"""

import asyncio
import json
import os
import sys
from pathlib import Path

from rattler import Gateway, Subdir, VirtualPackage, install, solve


async def _answer(index_cache: str, channel: str, command: str, spec: str, folder: str = "") -> list[str]:
    gateway = Gateway(cache_dir=Path(index_cache))
    if command == "versions":
        found = await gateway.query([channel], [Subdir.current()], [spec], recursive=False)
        return sorted({str(record.version) for records in found for record in records})
    records = await solve([channel], spec.split(), gateway=gateway, virtual_packages=VirtualPackage.detect())
    # rattler checks each package against the sha256 in the index.
    await install(records, Path(folder, "prefix"), cache_dir=Path(folder, "packages"), show_progress=False)
    return []


def _main(answer_file: str, *arguments: str) -> None:
    answer: dict[str, object]
    try:
        answer = {"result": asyncio.run(_answer(*arguments))}
    except Exception as error:
        answer = {"error": " ".join(str(error).split())}
    Path(answer_file).write_text(json.dumps(answer))
    os._exit(0)


if __name__ == "__main__":
    _main(*sys.argv[1:])
