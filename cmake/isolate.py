"""Gives Weir private copies of its libraries, so that it can share a process with any others.

    isolate.py PATCHELF copy SOURCE FOLDER LIBRARY...   fills FOLDER from the prefix SOURCE
    isolate.py PATCHELF bind FOLDER BINARY...           makes programs and libraries use FOLDER

The dynamic linker takes the first library of a name, and the first symbol of a name, that is in
the process. A host that has the system's OpenSSL would lend it to Weir, or be lent Weir's. So:
  (1) Each copy has a name of its own: libssl.so.3 becomes libweir-ssl.so.3.
  (2) So has each symbol that a copy defines: SSL_new becomes weir_private_SSL_new.
  (3) No copy reads settings or plug-ins from SOURCE, which may be anyone's folder on the machine
      where it runs.
"""

import shutil
import subprocess
import sys
from pathlib import Path

SYMBOLS = "symbols.txt"  # A line for each: the old name, then the new one.
KERBEROS_PLUGIN = "sasl2/libgssapiv2.so"  # librdkafka has the other SASL mechanisms built in.
# glibc loads this unwinder by name, and a process must have only one.
LEFT_TO_THE_SYSTEM = {"libgcc_s.so.1"}
NOWHERE = b"/none"


def output(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def patchelf(*arguments: object) -> list[str]:
    return output(sys.argv[1], *arguments).split()


def private_name(name: str) -> str:
    return "libweir-" + name.removeprefix("lib")


def with_dependencies(roots: list[Path], folder: Path) -> dict[str, Path]:
    """The libraries in `folder` that loading `roots` takes, by the names that they are known by."""
    found: dict[str, Path] = {}
    names = [patchelf("--print-soname", root)[0] for root in roots]
    while names:
        name = names.pop()
        if name not in found and name not in LEFT_TO_THE_SYSTEM and (folder / name).exists():
            found[name] = folder / name
            names += patchelf("--print-needed", folder / name)
    return found


def defined_symbols(library: Path) -> set[str]:
    lines = output("nm", "--dynamic", "--defined-only", "--portability", library).splitlines()
    # Those of kind A are the names of versions.
    return {name.partition("@")[0] for name, kind, *_ in map(str.split, lines) if kind != "A"}


def bind(folder: Path, binary: Path) -> None:
    renames = [
        word
        for name in patchelf("--print-needed", binary)
        if (folder / private_name(name)).exists()
        for word in ("--replace-needed", name, private_name(name))
    ]
    patchelf(*renames, "--rename-dynamic-symbols", folder / SYMBOLS, binary)


def copy(source: Path, folder: Path, roots: list[Path]) -> None:
    libraries = with_dependencies(roots, source / "lib")
    originals = {folder / private_name(name): path for name, path in libraries.items()}
    originals[folder / KERBEROS_PLUGIN] = source / "lib" / KERBEROS_PLUGIN
    shutil.rmtree(folder, ignore_errors=True)
    (folder / KERBEROS_PLUGIN).parent.mkdir(parents=True)
    prefix = bytes(source)
    for path, original in originals.items():
        # (3) A path of the same length, since more slashes mean the same as one.
        path.write_bytes(original.read_bytes().replace(prefix, NOWHERE.ljust(len(prefix), b"/")))
        path.chmod(0o755)

    symbols = sorted(set().union(*map(defined_symbols, libraries.values())))
    (folder / SYMBOLS).write_text("".join(f"{name} weir_private_{name}\n" for name in symbols))
    for path in originals:
        here = "$ORIGIN" if path.parent == folder else "$ORIGIN/.."
        patchelf("--set-soname", path.name, "--set-rpath", here, path)
        bind(folder, path)


def main() -> None:
    first, *rest = map(Path, sys.argv[3:])
    if sys.argv[2] == "copy":
        copy(first, rest[0], rest[1:])
    else:
        for binary in rest:
            bind(first, binary)


if __name__ == "__main__":
    main()
