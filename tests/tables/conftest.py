import pytest

from darts_cz.tables import Layout, read_table


@pytest.fixture
def read(tmp_path):
    """Save text, bytes or a list of lines as a file, and read it with the given flags."""

    def read(content, name="table.csv", **flags):
        content = "\n".join(content) if isinstance(content, list) else content
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Layout(**{"flags": True} | flags))

    return read
