import pytest

from sslsdata.errors import UsageError
from sslsdata.features.pose_finder import require_networks


@pytest.fixture
def needs_networks():
    try:
        require_networks()
    except UsageError as error:
        pytest.skip(str(error))
