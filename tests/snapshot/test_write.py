import io
import json

from hypothesis import example, given
from hypothesis import strategies as st

from kitaru2tracegrad.mapping.reading import Reading
from kitaru2tracegrad.reasons import Drop, SourceReason
from kitaru2tracegrad.records import Session
from kitaru2tracegrad.scores.scored import Scored
from kitaru2tracegrad.snapshot import format
from kitaru2tracegrad.snapshot.verify import verified
from kitaru2tracegrad.snapshot.write import Mapped, Outcome, write_snapshot
from tests.harness.cli import REASON, hash_of, ingest
from tests.harness.programs import ROOT

STORED = json.loads((ROOT / "fixtures/snapshot-format-1/fingerprint.json").read_text())
PROVENANCE = format.Provenance(
    **{key: STORED[key] for key in STORED.keys() - {"files", "checksum"}}
)


def trace(prompt="P", rationale=REASON, text="text"):
    return Mapped(Reading(prompt, text, text, text, {}, {}), Scored(0.5, rationale, ()))


def written(results, prompt=None):
    files = {name: io.BytesIO() for name in format.ALL_FILES}
    outcomes = (Outcome(Session(f"s{n}", n, "", ""), each, True) for n, each in enumerate(results))
    request = PROVENANCE.request.model_copy(update={"prompt": prompt})
    write_snapshot(files, PROVENANCE.model_copy(update={"request": request}), outcomes)
    lines = files[format.TRACES].getvalue().decode().splitlines()
    return verified(files, "memory").drops, [json.loads(line) for line in lines]


rationales = st.sampled_from([REASON, "x" * 24, " " + "x" * 23 + " ", "7" * 30, "好" * 24])
results = st.builds(trace, st.sampled_from(["P", "P\n", "Q"]), rationales) | st.builds(
    Drop, st.sampled_from(SourceReason), st.just({})
)


@given(
    st.lists(results), st.sampled_from([None, hash_of("P"), f"text:{hash_of('P')}", hash_of("R")])
)
def test_every_session_is_counted_once_and_the_batch_is_tracegrads(results, selected):
    drops, traces = written(results, selected)
    assert len(results) == drops.sessions_selected == drops.traces_mapped + len(drops.source)
    assert drops.traces_mapped == drops.in_batch + len(drops.batch)
    dropped = {row.session_id for row in drops.source + drops.batch}
    assert ingest(traces) == [f"s{n}" for n in range(len(results)) if f"s{n}" not in dropped]


@given(st.text(min_size=1))
@example("a\u2028b\u2029c\x85d\x0b\x0c\x1c\x1d\x1e\r\n\x00")
def test_any_text_survives_tracegrads_way_of_reading_lines(text):
    _, [line] = written([trace(text, text, text)])
    assert line["input"] == line["output"] == line["judge"]["rationale"] == text
    assert line["meta"] == {"model": text}
