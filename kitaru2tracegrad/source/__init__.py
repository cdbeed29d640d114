"""All that knows Kitaru and HTTP. It turns a server's replies into records.

The server is somebody's production system, often behind a gateway or a cache. So any request may
fail, and any reply may be to another request. Each layer deals with one part of that:

- `client` sends one request as the user of `login`. It returns JSON, or raises `PassingFailure`
  where another try may help, and `CommandFailed` where none can.
- `pacing` bounds the requests in flight, their rate, and the bytes of their replies.
- `retry` is the one policy for trying again: how often, for how long, and what the log is told.
- `connection` joins these. It validates each reply (`wire`), checks that it answers the request
  (`matching`), and follows a listing through its pages. A wrong reply is one more failure to retry.
- `set_aside` reads many sessions, and tells one that cannot be sent from an outage.
- The other modules each ask for one kind of record: cohorts, evaluations, a session's nodes.

No error quotes the body of a reply, as a body can hold recorded text or echo a credential.
"""

import sys

# httpx tries to import its own command line, and with it rich and pygments. That takes longer than
# all the rest of httpx. This entry makes the attempt fail at once, as where they are not installed.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
