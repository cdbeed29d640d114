"""A session's parent graph, and which model calls in it are the agent's own."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from kitaru2tracegrad.mapping.conversation import Unmappable
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node


class Graph:
    """Raises `Unmappable` if a model call's ancestry is broken. Every walk is iterative."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: node.order)
        self.by_id = {node.id: node for node in self.nodes}
        if len(self.by_id) < len(self.nodes):
            [(repeated, _)] = Counter(node.id for node in self.nodes).most_common(1)
            raise Unmappable(SourceReason.UNREADABLE, "two nodes have one id", node=repeated)
        self.children: dict[str, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for parent in node.parents:
                self.children[parent].append(node)
        self.parents_first = self._sort_parents_first()
        self._require_whole_ancestry()

    def root_calls(self, is_aside: Callable[[Node], bool] = lambda _: False) -> list[Node]:
        """The model calls with no tool, subagent or other `is_aside` node above them."""
        delegated: set[str] = set()
        for node in self.parents_first:
            if (
                node.type in ("tool_call", "subagent_call")
                or not delegated.isdisjoint(node.parents)
                or is_aside(node)
            ):
                delegated.add(node.id)
        return [n for n in self.nodes if n.type == "llm_call" and n.id not in delegated]

    def innermost(self, calls: Sequence[Node]) -> list[Node]:
        """Leave out wrappers: calls that have another of `calls` below them."""
        wanted = set(calls)
        wrappers: set[str] = set()
        for node in reversed(self.parents_first):
            if node.parents and (node in wanted or node.id in wrappers):
                wrappers.add(node.parents[0])
        return [call for call in calls if call.id not in wrappers]

    def outside_tool_time(self, calls: Sequence[Node]) -> list[Node]:
        """Leave out calls that ran wholly within a tool call: a subagent recorded beside it."""
        spans = sorted(
            (node.started_at, node.ended_at)
            for node in self.nodes
            if node.type == "tool_call" and node.started_at and node.ended_at
        )
        starts = [start for start, _ in spans]
        latest_ends = list(accumulate((end for _, end in spans), max))

        def is_within_a_tool(call: Node) -> bool:
            if not (call.started_at and call.ended_at):
                return False
            begun = bisect_right(starts, call.started_at)
            if not begun or call.started_at == starts[begun - 1] == call.ended_at:
                return False
            return call.started_at < latest_ends[begun - 1] >= call.ended_at

        return [call for call in calls if not is_within_a_tool(call)]

    def tool_after(self, call: Node) -> Node | None:
        """A tool that started once `call` had ended, which makes the call's text a remark."""
        if not (call.started_at and call.ended_at):
            return None
        for node in self.nodes:
            started = node.started_at
            if node.type == "tool_call" and started and call.started_at < started >= call.ended_at:
                return node
        return None

    def top(self, node: Node) -> Node:
        return (self.ancestors(node) or [node])[-1]

    def ancestors(self, node: Node, most: int | None = None) -> list[Node]:
        """The chain of primary parents, nearest first."""
        chain: list[Node] = []
        while node.parents and len(chain) != most:
            node = self.by_id[node.parents[0]]
            chain.append(node)
        return chain

    def _sort_parents_first(self) -> list[Node]:
        """Nodes below a missing parent or a cycle are never reached, and so are left out."""
        waiting = {node.id: len(node.parents) for node in self.nodes}
        reached = [node for node in self.nodes if not node.parents]
        for node in reached:
            for child in self.children.get(node.id, ()):
                waiting[child.id] -= 1
                if not waiting[child.id]:
                    reached.append(child)
        return reached

    def _require_whole_ancestry(self) -> None:
        reached = set(self.parents_first)
        for call in self.nodes:
            if call.type == "llm_call" and call not in reached:
                missing = sorted(self.children.keys() - self.by_id.keys())
                raise Unmappable(
                    SourceReason.UNREADABLE,
                    "a model call lies below a missing parent or a cycle",
                    node=call.id,
                    missing_parents=missing[:5],
                )
