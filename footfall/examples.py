"""Where the example files are."""

from pathlib import Path


def examples_folder() -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / "scenarios" if (package / "scenarios").is_dir() else package.parent / "scenarios"
