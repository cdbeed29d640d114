"""The server's own floor: an export's requests, sent again with the replies thrown away.

It reads the paths from a file, so no request waits for another, and it imports no SDK.
"""

import http.client
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

local = threading.local()


def fetch(path):
    if not hasattr(local, "connection"):
        host = os.environ["KITARU_API_URL"].removeprefix("http://")
        local.connection = http.client.HTTPConnection(host)
    local.connection.request(
        "GET", path, headers={"Authorization": f"Bearer {os.environ['KITARU_API_KEY']}"}
    )
    response = local.connection.getresponse()
    response.read()
    assert response.status == (422 if path.endswith("size=0") else 200)  # The probe for a cache.


with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    list(pool.map(fetch, Path(sys.argv[1]).read_text().split()))
