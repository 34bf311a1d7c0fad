"""`python -m footfall ...` is `footfall ...`."""

from footfall.cli import main

if __name__ == "__main__":
    main()
