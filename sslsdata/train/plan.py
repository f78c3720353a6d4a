from sslsdata.train.run import labelled_examples, settle_options, workspace_inputs  # noqa: F401
