"""A session's parent graph, and which model calls in it are the agent's own."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

from kitaru2tracegrad.mapping.model import Unmappable
from kitaru2tracegrad.reasons import SourceReason
from kitaru2tracegrad.records import Node


class Graph:
    """The nodes and their parents. Raises `Unmappable` if a model call's ancestry is broken."""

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
        self._tops: dict[Node, Node] = {}
        for node in self.parents_first:
            self._tops[node] = self._tops[self.by_id[node.parents[0]]] if node.parents else node
        self._require_whole_ancestry()
        self.own = self.own_nodes()

    def own_nodes(self, is_aside: Callable[[Node], bool] | None = None) -> list[Node]:
        """The nodes with no tool, subagent or other `is_aside` node above them."""
        delegating: set[str] = set()
        delegated: set[str] = set()
        for node in self.parents_first:
            if not delegating.isdisjoint(node.parents) or (is_aside and is_aside(node)):
                delegated.add(node.id)
            if node.type in ("tool_call", "subagent_call") or node.id in delegated:
                delegating.add(node.id)
        return [node for node in self.nodes if node in self._tops and node.id not in delegated]

    def root_calls(self) -> list[Node]:
        return [node for node in self.own if node.type == "llm_call"]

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
        if not spans:
            return list(calls)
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

    def tools_by_call(self, calls: Sequence[Node], own: Sequence[Node]) -> dict[Node, list[Node]]:
        """The tools of each call: those below it, and those that follow it in its run."""
        tools = [node for node in own if node.type == "tool_call"]
        found: dict[Node, list[Node]] = {call: [] for call in calls}
        if not tools:
            return found
        previous = None
        for node in in_time_order(sorted([*calls, *tools], key=lambda node: node.order)):
            if node in found:
                previous = node
            elif node.parents and (parent := self.by_id[node.parents[0]]) in found:
                found[parent].append(node)
            elif previous and self.run_of(previous) == self.run_of(node):
                found[previous].append(node)
        return found

    def run_of(self, node: Node) -> tuple[Node | None, str | None]:
        """A key that a run's nodes share: their top span, or their trace if they have none."""
        return self._tops[node] if node.parents else None, node.trace_id

    def top(self, node: Node) -> Node:
        return self._tops[node]

    def ancestors(self, node: Node, most: int | None = None) -> list[Node]:
        """The chain of primary parents, nearest first."""
        chain: list[Node] = []
        while node.parents and len(chain) != most:
            node = self.by_id[node.parents[0]]
            chain.append(node)
        return chain

    def _sort_parents_first(self) -> list[Node]:
        """Each node after its parents. Those below a missing parent or a cycle are left out."""
        waiting = {node.id: len(node.parents) for node in self.nodes}
        reached = [node for node in self.nodes if not node.parents]
        for node in reached:
            for child in self.children.get(node.id, ()):
                waiting[child.id] -= 1
                if not waiting[child.id]:
                    reached.append(child)
        return reached

    def _require_whole_ancestry(self) -> None:
        for call in self.nodes:
            if call.type == "llm_call" and call not in self._tops:
                missing = sorted(self.children.keys() - self.by_id.keys())
                raise Unmappable(
                    SourceReason.UNREADABLE,
                    "a model call lies below a missing parent or a cycle",
                    node=call.id,
                    missing_parents=missing[:5],
                )


def in_time_order(nodes: Sequence[Node]) -> list[Node]:
    """The nodes by their start, if all have one. Stored order is not always time order."""
    starts = {node: node.started_at for node in nodes if node.started_at}
    return sorted(nodes, key=starts.__getitem__) if len(starts) == len(nodes) else list(nodes)
