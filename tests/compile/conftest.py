import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file under `tmp_path`, and returns its path."""

    def write(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write
