"""`python -m convbook`."""

from convbook.cli import main

main()
