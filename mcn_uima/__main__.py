"""The entry point of `python -m mcn_uima`."""

from mcn_uima.cli import main

main(prog_name="mcn-uima")
