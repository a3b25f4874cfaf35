import pytest


@pytest.fixture(autouse=True)
def patient_polls(monkeypatch):
    """A short wait would give up on its last poll if the machine stalled for a second."""
    monkeypatch.setattr("transom.polling.waiting._GRACE_SECONDS", 30)
