import asyncio
from types import SimpleNamespace

import pytest

from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from nextpick.streams.sources import config
from nextpick.streams.sources.convert import converters
from nextpick.streams.sources.formats import SchemaNeeded
from tests.sources.registry import StandIn

ARRIVAL = 1_750_000_000


@pytest.fixture
def registry():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="session")
def converter(tmp_path_factory):
    """From a file's text to a function of some values, which gives all that they became."""
    path = tmp_path_factory.mktemp("sources") / "sources.toml"

    def converter(text):
        path.write_text(text)
        (made,) = converters(config.load(path), Normaliser(Locale())).values()

        async def convert(records, result):
            try:
                for step in made.steps(records):
                    result.events += [event for _, event in step.events]
                    result.refused += step.refused
                    result.left_out += step.left_out
                    result.largest = max(result.largest, len(step.events) + len(step.refused))
            except SchemaNeeded as needed:
                await needed.fetch()
                await convert([r for r in records if r.offset >= needed.offset], result)
            return result

        def run(*values, **more):
            usual = {"timestamp": ARRIVAL * 1000, "key": None, "headers": []} | more
            records = [SimpleNamespace(offset=n, value=v, **usual) for n, v in enumerate(values)]
            result = SimpleNamespace(events=[], refused=[], left_out=0, largest=0)
            return asyncio.run(convert(records, result))

        return run

    return converter
