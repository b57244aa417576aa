"""Execute the notebooks in place: all of them, or those named on the command line."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
_CELL_TIMEOUT_SECONDS = 900


def execute(path: Path) -> nbformat.NotebookNode:
    """Run a notebook in a new kernel and return it with its outputs, leaving the file as it is."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        timeout=_CELL_TIMEOUT_SECONDS,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(path.parent)}},
    ).execute()
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
    return notebook


if __name__ == "__main__":
    for path in [Path(name) for name in sys.argv[1:]] or sorted(FOLDER.glob("*.ipynb")):
        print(f"Running {path.name}", flush=True)
        nbformat.write(execute(path), path)
