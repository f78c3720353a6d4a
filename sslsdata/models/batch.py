from sslsdata.models.layers import Batch, Text, pool  # noqa: F401
