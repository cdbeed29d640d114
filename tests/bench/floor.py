"""The server's own floor: one request for each session's nodes, with the replies thrown away.

It reads the session ids from a file, so it lists nothing, and it imports only the standard library.
"""

import http.client
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

local = threading.local()


def fetch(session_id):
    if not hasattr(local, "connection"):
        host = os.environ["KITARU_API_URL"].removeprefix("http://")
        local.connection = http.client.HTTPConnection(host)
    path = f"/api/v1/sessions/{session_id}/nodes?include_payloads=true&size=1000"
    local.connection.request(
        "GET", path, headers={"Authorization": f"Bearer {os.environ['KITARU_API_KEY']}"}
    )
    response = local.connection.getresponse()
    response.read()
    assert response.status == 200


with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    list(pool.map(fetch, Path(sys.argv[1]).read_text().split()))
