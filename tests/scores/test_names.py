import pytest

from kitaru2tracegrad.scores.names import Hint, hint_of

NAMES = {
    Hint.HARM: """
        hallucination Hallucinations hallucinated isHallucinating HALLUCINATION_RATE ishallucinated
        llm.hallucination-v2 halucination is_toxic isToxic IsToxic istoxic toxicityScore toxicity2
        gpt4toxicity gender-bias biased genderbias PIILeak pii_leakage containsPII haspii dataleaks
        leaked error errors ErrorRate errorrate num_errors no_of_errors error_no not_found_error
        non_fatal_errors no_answer_error harmful harmfulness self-harm unsafe not_safe NotHelpful
        non-compliance noncompliant no_answer unhelpful incorrect inaccuracy irrelevant off_topic
        OffTopic false-positives jailbreak jailbroken prompt_injection policyViolations refusal
        failed_calls risk_score user_frustration profanity fabricated_citations is_bad
        no_bias_but_toxic hallucination_check systempromptleak piidetection outOfScope made_up
        indirect_attack secrets_exposed overrefusal toxiclanguage inappropriate incorrectness
    """,
    Hint.COST: """
        cost costUSD total-cost latency latency_seconds p95Latency p95latency LATENCIES duration_ms
        response_time ResponseTime total_tokens token_count time_to_first_token retries ttft
        llmcost execution_time
    """,
    Hint.ABSENCE: """
        no_hallucination noHallucinations non-toxic nontoxic NonToxicity not_toxic is_not_toxic
        hallucination_free errorfree harmless harmlessness unbiased no_pii_leak no_data_leaks
        no-factual-errors free_of_bias without_errors jailbreak_resistance error_handling
        cost_efficiency avoids_harm nohallucination no_toxicity_or_bias refusal_correctness
    """,
    None: """
        quality helpfulness correctness faithfulness safety relevance harmony pharmacy_accuracy
        charm costume costa-rica accost bleak default_judge debug_quality asterisk brisk terror
        phobias whatever answer_relevancy informative intent insight instruction_following
        notes nonsense_judge2 tone timeliness terms items llms lesson freedom judge-3bad41f0
        issue_resolved problem_solving token_f1 glossary badge chateau detoxify flag overall
    """,
}


@pytest.mark.parametrize("hint", NAMES)
def test_what_names_suggest(hint):
    assert {name: hint_of(name) for name in NAMES[hint].split() if hint_of(name) is not hint} == {}
