from paramgen.cli import run

run()
