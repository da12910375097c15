"""An action's program: `run.py [--check-libraries] FILE...` runs paramgen on the files' words.

It is copied to @paramgen, where the package beside it is the one that the action declares.
"""

import os
import shlex
import sys


def check_libraries() -> None:
    """Another machine's results are cached under the versions that the action declares."""
    from importlib import metadata

    with open(os.path.join(os.path.dirname(__file__), "libraries.txt")) as file:
        declared = file.read().split()
    for requirement in declared:
        name, _, version = requirement.partition("==")
        try:
            here = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue  # then it has no part in the result
        if here != version:
            sys.exit(
                f"paramgen: error: {sys.executable} has {name} {here}, and the machine that runs "
                f"Bazel has {version}; install the same on both: {' '.join(declared)}"
            )


def words(path: str) -> list[str]:
    with open(path, encoding="utf-8") as file:
        return shlex.split(file.read())


def main() -> None:
    if sys.argv[1] == "--check-libraries":
        del sys.argv[1]
        check_libraries()
    sys.argv[1:] = [word for path in sys.argv[1:] for word in words(path)]
    try:
        from paramgen.cli import run

        run()
    except ModuleNotFoundError as error:
        sys.exit(f"paramgen: error: {sys.executable} lacks {error.name!r}; install it there")


if __name__ == "__main__":
    main()
