"""`python -m rollcast` is the `rollcast` command."""

from rollcast.cli import main

main()
