import pytest

from schemas.logs import read_logs
from schemas.logsettings import Reading
from schemas.rules import Rules
from schemas.settings import Locale


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Write text or bytes to a file and read it, with the flags as keywords."""
    folder = tmp_path_factory.mktemp("logs")

    def read(*contents, name="log", timezone=None, region=None, **flags):
        paths = [folder / (name + "2" * index) for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_logs(paths, Rules(Locale(timezone, region)), Reading(**flags))

    return read
