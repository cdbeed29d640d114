"""`--sample`: the fewest sessions, in the order of a hash of their ids, that fill the batch."""

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from kitaru2tracegrad.records import Session


async def sample(
    sessions: Sequence[Session],
    size: int,
    needs_nodes: Callable[[Session], bool],
    read: Callable[[Sequence[Session]], Awaitable[None]],
    batch_of: Callable[[Session], str | None],
) -> Sequence[Session]:
    """The sessions reached until one prompt has `size` traces, in the order of `sessions`.

    `batch_of` names the batch that a session would join, once it is `read`. Sessions are read in
    rounds but counted one by one, so the size of the rounds cannot change the result.
    """
    candidates = sorted(filter(needs_nodes, sessions), key=_rank)
    batches: Counter[str] = Counter()
    fullest = asked = 0
    for tried, session in enumerate(candidates):
        if tried == asked:
            asked += _round_size(size - fullest, fullest, tried)
            await read(candidates[tried:asked])
        if (batch := batch_of(session)) is not None:
            batches[batch] += 1
            fullest = max(fullest, batches[batch])
        if fullest == size:
            last = _rank(session)
            return [each for each in sessions if _rank(each) <= last]
    return sessions


def _rank(session: Session) -> bytes:
    return hashlib.sha256(session.id.encode()).digest()


def _round_size(missing: int, found: int, tried: int) -> int:
    """What is missing, which can never be too many.

    Where few sessions join the batch, that would take a round for each. Then it is half of what
    the yield so far calls for, and at most as many again as were tried.
    """
    return max(missing, min(tried, missing * tried // (2 * (found + 1))))
