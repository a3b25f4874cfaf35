import pytest

from transom.store import make_store


@pytest.fixture
async def stores(store, store_url):
    """One store, as two workers have it open."""
    other = make_store(store_url)
    await other.open()
    yield store, other
    await other.close()
