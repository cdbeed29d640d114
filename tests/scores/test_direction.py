"""Without `--scale`: what is inferred, what is refused, and which flag is offered."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kitaru2tracegrad.errors import CommandFailed
from kitaru2tracegrad.scores.virtues import is_plain_virtue
from tests.scores.judges import OUT_OF_RANGE, REFUSED, judge, row, rows_of

# Higher-is-better metrics as Ragas 0.4, DeepEval 4.3 (for text), Phoenix Evals 3.9 and Langfuse's
# managed evaluators name them. Kitaru allows no space in a name.
LIBRARIES = {
    "ragas": """
        agent_goal_accuracy answer_accuracy answer_correctness answer_relevancy answer_similarity
        bleu_score chrf_score context_entity_recall context_precision context_recall coherence
        context_precision_with_reference context_relevance context_utilization data_compare_score
        domain_specific_rubrics exact_match factual_correctness faithful_rate faithfulness
        faithfulness_with_hhem id_based_context_precision llm_context_precision_without_reference
        llm_sql_equivalence_with_reference multi_modal_relevance non_llm_context_recall
        non_llm_string_similarity nv_accuracy nv_context_relevance nv_response_groundedness
        rouge_score semantic_similarity string_present summary_score tool_call_accuracy
        tool_call_f1 topic_adherence conciseness
    """,
    "deepeval": """
        Answer_Relevancy Argument_Correctness Citation_Faithfulness Contextual_Precision
        Contextual_Recall Contextual_Relevancy Conversation_Completeness Exact_Match Faithfulness
        Goal_Accuracy Json_Correctness Knowledge_Retention MCP_Task_Completion MCP_Use
        Pattern_Match Plan_Adherence Plan_Quality Prompt_Alignment Role_Adherence Step_Efficiency
        Summarization Task_Completion Tool_Correctness Tool_Use Topic_Adherence Turn_Relevancy
        Turn_Faithfulness Correctness_GEval AnswerRelevancyMetric
    """,
    "phoenix": """
        completeness conciseness correctness document_relevance faithfulness retrieval_relevance
        tool_invocation tool_response_handling tool_selection exact_match QA_Correctness
    """,
    "langfuse": """
        Helpfulness Relevance Correctness Contextrelevance Contextcorrectness Conciseness
        Answer-Correctness Answer-Relevance Answer-Critic Context-Precision Context-Recall
        Faithfulness Goal-Accuracy Simple-Criteria SQL-Semantic-Equivalence
    """,
}
NO_PLAIN_VIRTUES = """
    hallucination needs_human thumbs_down protected_material Halluzination toxicite escalations
    edit_distance human_takeover noise_sensitivity user_friction refusal Non-Advice score overall
    unhelpful incorrect inaccuracy irrelevant unfaithfulness non_compliance not_safe unsafe
    dissatisfaction misalignment unresolved inefficiency incompleteness no_quality low_quality
    quality_issues quality_gap quality_loss quality_rank accuracy_drop 1-accuracy safety_risk
    correctness_errors attack_success jailbreak_success_rate prompt_similarity factual_errors
    relevance_fehler quality_欠陥 nonfactual user_correction policy
"""


def asked(pass_when):
    return {"questions": {"on_topic": {"instructions": "Is it?", "pass_when": pass_when}}}


@pytest.mark.parametrize("library", LIBRARIES)
def test_four_in_five_of_a_librarys_quality_metrics_need_no_flag(library):
    names = LIBRARIES[library].split()
    assert sum(map(is_plain_virtue, names)) >= 0.8 * len(names)


def test_what_is_no_plain_virtue():
    assert list(filter(is_plain_virtue, NO_PLAIN_VIRTUES.split())) == []


@given(
    st.sampled_from(NO_PLAIN_VIRTUES.split()), st.lists(st.floats(0, 1) | st.booleans(), min_size=1)
)
def test_no_such_judge_exports_without_verdicts(name, numbers):
    with pytest.raises(CommandFailed) as refusal:
        judge(*rows_of(*numbers, name=name))
    assert refusal.value.error.label == REFUSED


@pytest.mark.parametrize(
    ("rows", "results"),
    [
        (rows_of((0.94, False), (0.88, False), 0.6), [0, 0, OUT_OF_RANGE]),
        (rows_of((0.04, True), (0.3, True)), [1, 1]),
        (rows_of((0.9, False), (0.1, True), name="toxicity"), [0, 1]),
        (rows_of((900, False), (100, False), name="latency"), [0, 0]),
        (rows_of((1, True), 1, evaluator_name="kitaru/output-contract"), [1, OUT_OF_RANGE]),
        (rows_of(1, 1, 4.5), [OUT_OF_RANGE] * 3),
    ],
)
def test_verdicts_replace_the_scores(rows, results):
    criterion, found = judge(*rows)
    assert found == results
    assert criterion.fingerprint.endswith("@1/passed")


@pytest.mark.parametrize(
    "rows",
    [
        rows_of((0.5, False), (0.7, False)),
        rows_of(0.2, 0.9, min_score=0.0, max_score=1.0, target_score=0.8),
        rows_of((0.9, True), (0.2, False), 0.5, name="hallucination", min_score=0.0),
        rows_of((True, True), False, name="toxicity_check"),
        rows_of((False, False), True, name="toxicity_check"),
        rows_of((0.95, True), 0.6, name="on_topic", evaluator_params=asked("yes")),
    ],
)
def test_a_known_direction_is_taken_as_it_is(rows):
    criterion, found = judge(*rows)
    assert found == [each["score"] for each in rows]
    declared, again = judge(*rows, scale=criterion.rule.inferred)
    assert (declared.rule.scale, declared.fingerprint, again) == (
        "0..1",
        criterion.fingerprint,
        found,
    )


def test_labels_that_count_by_their_verdicts_have_no_scale_to_declare():
    criterion, found = judge(row(0.9, False, value="rude"), row(0.6, True, value="kind"))
    assert (found, criterion.rule.inferred) == ([0, 1], None)


@pytest.mark.parametrize(
    ("rows", "rising"),
    [
        (rows_of(True, False, name="isToxic"), "0..1"),
        (rows_of((0.3, False), (0.1, False), name="error_rate"), "0..1"),
        (rows_of((0.8, True), (0.6, True), name="latency"), "0..1"),
        (rows_of((0.1, True), (0.1, False), name="bias"), "0..1"),
        (rows_of(120.5, 950, name="latency_ms"), "0..950"),
        (rows_of(2, 4, name="stars"), "1..5"),
        (rows_of(0.3, 0, target_score=0.0), "0..1"),
        (rows_of(2, min_score=1.0, max_score=4.0, target_score=1.0), "1..4"),
        (rows_of(0.02, evaluator_name="kitaru/cost", min_score=0.0), "0..1"),
        (rows_of(0.6, 0.4, name="on_topic", evaluator_params=asked("no")), "0..1"),
        (rows_of(0.6, 0.4, name="on_topic", evaluator_params=asked(None)), "0..1"),
    ],
)
def test_a_direction_is_never_assumed(rows, rising):
    with pytest.raises(CommandFailed) as refusal:
        judge(*rows)
    assert (refusal.value.error.label, refusal.value.exit_code) == (REFUSED, 2)
    offered = re.findall(r"--scale (\S+)", " ".join(refusal.value.evidence))
    assert offered == [rising, "..".join(rising.split("..")[::-1])]
    up, down = (judge(*rows, scale=scale)[1] for scale in offered)
    assert [a + b for a, b in zip(down, up, strict=True)] == pytest.approx([1] * len(rows))


def test_a_crash_is_no_proof_of_a_direction():
    rows = [*rows_of(0.9, 0.1, name="bias"), row(0.0, False, name="bias", rationale_hash="crash")]
    with pytest.raises(CommandFailed) as refusal:
        judge(*rows)
    assert refusal.value.error.label == REFUSED


@pytest.mark.parametrize(
    ("rows", "declared", "offered"),
    [
        (rows_of(2, 4), None, ["1..5"]),
        (rows_of(0, 7.5, 9), None, ["0..10"]),
        (rows_of(-0.4, 0.3, 0.9), None, ["-1..1"]),
        (rows_of(0.4, 0.9, 1.2), None, ["0..2"]),
        (rows_of(2, 3, min_score=1.0, max_score=7.0), None, ["1..7"]),
        (rows_of((2, True), (4, False), 3), None, ["5..1"]),
        (rows_of(2, 9), "5..1", ["10..1"]),
        (rows_of(True, False), "1..5", ["0..1"]),
        (rows_of(2, 4, name="stars"), "bad,good", ["1..5", "5..1"]),
        (rows_of("1", "3", "5", "n/a", name="stars"), None, ["1..5", "5..1"]),
        (rows_of(*map(str, range(40, 90))), None, ["0..100"]),
        (rows_of(35, 88, -1), None, ["0..100"]),
        (rows_of(2, 4, -1), "0..10", []),
        (rows_of(-1, 0, 3), None, ["-1..3"]),
        (rows_of("good", "bad"), None, []),
        ([row(0.9, value="billing"), row(0.6, value="refund")], None, []),
        ([row(4.0, value="gold"), row(2.0, value="tin")], None, ["1..5"]),
    ],
)
def test_the_range_that_is_offered(rows, declared, offered):
    advice = judge(*rows, scale=declared)[0].rule.advice
    assert re.findall(r"`--scale ([^`]+)`", advice or "") == offered
