import pytest

from nextpick.logs.reader import read_logs
from nextpick.logs.settings import Reading
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Write text or bytes to a file and read it, with the flags as keywords."""
    folder = tmp_path_factory.mktemp("logs")

    def read(*contents, name="log", timezone=None, region=None, **flags):
        paths = [folder / (name + "2" * index) for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_logs(paths, Normaliser(Locale(timezone, region)), Reading(**flags))

    return read
