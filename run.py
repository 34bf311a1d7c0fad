"""`python run.py ...` is `footfall ...`."""

from footfall.cli import main

if __name__ == "__main__":
    main()
