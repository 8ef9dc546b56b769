"""`python -m episodica` is the `episodica` command."""

from episodica.cli import main

main()
