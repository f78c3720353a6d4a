"""report.html: one file that shows the pairs and lets a signer review them, with no server and no network."""
