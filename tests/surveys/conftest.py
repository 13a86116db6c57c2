import pytest

from core.surveys.database import open_survey


@pytest.fixture
def survey(home):
    return open_survey("North field", create=True)
