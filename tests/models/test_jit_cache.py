import pytest
from numba import config, njit
from numba.core import caching

from nextpick.models.jit_cache import cached


def double(number):
    return 2 * number


def compile_anew():
    function = cached(njit(double))
    assert function(4) == 8
    return function.stats.cache_hits.total()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("kind", ["nbi", "nbc"])
@pytest.mark.parametrize("size", [0, 40])
def test_a_file_that_was_cut_short_is_written_again(tmp_path, kind, size):
    compile_anew()
    (file,) = tmp_path.rglob(f"*.{kind}")
    file.write_bytes(file.read_bytes()[:size])
    assert [compile_anew(), compile_anew()] == [0, 1]


def test_no_folder_can_be_written(monkeypatch):
    def read_only(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", read_only)
    with pytest.raises(RuntimeError, match="no locator"):
        njit(cache=True)(double)
    assert [compile_anew(), compile_anew()] == [0, 0]
