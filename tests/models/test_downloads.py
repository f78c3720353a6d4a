"""A model hub on loopback whose connections drop. The hub's client reads its address at import, hence a process."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "0" * 40
SCRIPT = """
import time
from sslsdata.features.backbone import ExtractOptions, choose_backbone
from sslsdata.errors import SslsdataError
from sslsdata.models.checkpoints import load_checkpoint
from sslsdata.features.embeddings import TextEncoder

time.sleep = lambda seconds: None  # The client waits between its tries.
load_dinov2 = lambda name: choose_backbone(ExtractOptions(backbone="dinov2", weights=name))
for load in (TextEncoder, load_checkpoint, load_dinov2):
    try:
        load("some/model")
    except SslsdataError as error:
        print(repr(str(error)))
"""


class DroppingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"Content-Length": "9000", "ETag": '"1234"', "X-Repo-Commit": COMMIT}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()

    def log_message(self, *_):
        pass


def test_a_dropped_download_gets_a_message(tmp_path, pytestconfig):
    with ThreadingHTTPServer(("127.0.0.1", 0), DroppingHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        environment = os.environ | hub | {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1"}
        result = subprocess.run(
            [sys.executable, "-c", SCRIPT], env=environment, cwd=pytestconfig.rootpath, capture_output=True, text=True
        )
        server.shutdown()
    assert result.returncode == 0, result.stderr
    assert ["same command again" in line for line in result.stdout.splitlines()] == [True] * 3, result.stdout
