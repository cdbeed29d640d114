"""What `show` says of a session whose prompt is no rendering of the template."""

from kitaru2tracegrad.export.prompt_check import SWALLOWED, is_unselected
from kitaru2tracegrad.prompts.template import Template
from kitaru2tracegrad.report.layout import Heading, quoted
from kitaru2tracegrad.snapshot.read import Entry, Snapshot
from kitaru2tracegrad.user_files import plain


def where_it_differs(snapshot: Snapshot, entry: Entry) -> list[str]:
    """The template's line and the recorded one, where the session's prompt first differs."""
    wanted = snapshot.fingerprint.request.template or ""
    if not (entry.trace and is_unselected(entry) and wanted in snapshot.prompt_offsets):
        return []
    template = Template.parse(snapshot.prompt(wanted))
    prompt = plain(snapshot.prompt(entry.trace.prompt_hash))
    if (miss := template.miss(prompt)) is None:
        return ["", f"The prompt {SWALLOWED}."]
    return [
        "",
        Heading(f"The template has, on line {miss.template_line}:"),
        *quoted(template.line(miss.template_line)),
        Heading(f"The prompt has, on line {miss.prompt_line}:"),
        *quoted(prompt.split("\n")[miss.prompt_line - 1]),
    ]
