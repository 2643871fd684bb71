"""`python -m scoreaudit`, which also runs the code that a seal holds."""

from scoreaudit.cli import main

main()
