"""The writers. `options.FORMATS` names the module of each."""
