from sslsdata.models.network import NetworkFile  # noqa: F401
