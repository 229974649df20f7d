"""Years, evidence, children, overlap and gaps, on networks that follow a script."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from media import RATE, silence
from scipy.stats import lognorm
from scripted import TUNING, scripted

from voicenet_edge import Result
from voicenet_edge.corpus.acoustics import telephone
from voicenet_edge.labels import AgeGroups
from voicenet_edge.model.site import Site
from voicenet_edge.report.rows import Printer, table_line
from voicenet_edge.timeline import write_audacity, write_textgrid


def sound(seconds):
    return np.random.default_rng(0).normal(0, 0.1, round(seconds * RATE)).astype("f4")


def between(start, end):
    return lambda time: np.where((start <= time) & (time < end), 4, -4)


def test_years_are_the_quantiles_of_the_distribution_that_gives_the_groups():
    age = scripted(years=40).classify(sound(5), RATE).age
    spread = 0.5 * 0.35  # in log years; an even crowd moves the median up by its square
    exact = lognorm(spread, scale=40 * np.exp(spread**2))
    assert [age.low, age.years, age.high] == exact.ppf([0.1, 0.5, 0.9]).astype(int).tolist()
    groups = np.diff(exact.cdf([0, 13, 30, 60, 100]))
    assert list(age.probabilities.values()) == pytest.approx(groups, abs=1e-3)
    assert age.label == age.likeliest == "adult"


def test_other_groups_change_no_year_and_priors_move_the_years():
    usual = scripted(years=55).classify(sound(5), RATE).age
    other = scripted(AgeGroups(("minor", "adult"), (0, 18)), years=55).classify(sound(5), RATE).age
    assert (other.in_words, other.label) == (usual.in_words, "adult")
    seniors = Site(priors={"age": {"child": 0, "young": 0, "adult": 0, "senior": 1}})
    assert scripted(site=seniors, years=55).classify(sound(5), RATE).age.low >= 60 > usual.years


def test_confidence_falls_with_less_speech_and_less_bandwidth():
    net = scripted(female=4)
    long, brief = (net.classify(sound(seconds), RATE).gender.confidence for seconds in (8, 0.4))
    narrow = net.classify(telephone(sound(8))).gender.confidence
    odds = [np.log(p / (1 - p)) for p in (long, brief, narrow)]
    assert odds == pytest.approx([4 - 2 / 11, 4 - 2 / 1.5, 2 - 2 / 11], abs=0.02)


def test_a_fragment_is_not_labelled_a_child_and_keeps_its_gender():
    with scripted(child=9).stream(RATE) as stream:
        events = stream.feed(sound(2)) + stream.flush()
    said = {(e.speech_seconds >= 1.2, e.age.label, e.gender.label) for e in events}
    assert said == {(False, None, "female"), (True, "child", None)}
    assert events[-1].age.high <= 12


def test_a_child_needs_more_confidence_than_another_age():
    result = scripted(child=2.8).classify(sound(5), RATE)
    assert (result.age.likeliest, 0.6 < result.age.confidence < 0.8) == ("child", True)
    assert (result.age.label, result.gender.label) == (None, "female")


@pytest.mark.parametrize(("seconds", "is_mixed"), [(0.8, False), (2, True)])
def test_a_woman_and_a_man_at_once_are_mixed(seconds, is_mixed):
    result = scripted(overlap=between(0, seconds)).classify(sound(4), RATE)
    assert result.warnings == ("mixed",) * is_mixed
    assert (result.gender.label is None, result.age.years is None) == (is_mixed, is_mixed)
    assert (result.gender.confidence < 0.8) == is_mixed


def test_a_slam_counts_by_its_length_but_a_stored_bundle_keeps_its_rule():
    audio = np.r_[sound(0.3), silence(1.7), sound(0.4) / 100, silence(1)]
    old_rule = replace(TUNING, loudest_other=1e30)
    nets = (scripted(speech=between(2, 2.4), tuning=tuning) for tuning in (TUNING, old_rule))
    assert [net.classify(audio, RATE).status for net in nets] == ["ok", "no_speech"]
    long = np.r_[sound(60), sound(0.4) / 100]
    assert scripted(speech=between(60, 61)).classify(long, RATE).status == "no_speech"


def test_the_stretches_between_turns_are_named():
    net = scripted(speech=between(3, 5.6), music=between(0, 8))
    timeline, seen = net.segment(np.r_[sound(10), silence(2.5)], RATE), []
    timeline.on_gap = lambda gap: seen.append((gap.kind, gap.start, gap.end))
    timeline.on_event = lambda event: seen.append(("turn", event.start, event.end))
    list(timeline)
    assert seen == [
        ("music", 0, 3),
        ("turn", 3, 5.6),
        ("music", 5.6, 8),
        ("noise", 8, 10),
        ("silence", 10, pytest.approx(12.5, abs=0.04)),
    ]
    assert timeline.speaking_time.gaps["music"] == 5.4


def test_years_stand_in_every_format():
    net = scripted(years=29)
    result = net.classify(sound(5), RATE)
    assert (result.age.label, result.age.in_words) == (None, "about 29 (23 to 37)")
    assert "about 29 (23 to 37) " in table_line(result) and "unclear" not in table_line(result)
    assert Result.from_dict(result.to_dict()) == result
    printer = Printer("csv", net.bundle)
    (row,) = csv.DictReader(io.StringIO(printer.header + printer.line(result)))
    assert [row[f"age_{name}"] for name in ("years", "low", "high")] == ["29", "23", "37"]
    for write in (write_audacity, write_textgrid):
        write(net.segment(sound(5), RATE), text := io.StringIO())
        assert "about 29 (23 to 37)" in text.getvalue()


@pytest.mark.parametrize(
    ("script", "words"),
    [({"female": 1}, "unclear, leans female"), ({"child": 9}, "none for a child"),
     ({"overlap": 4}, "several voices")],
)  # fmt: skip
def test_the_table_says_why_there_is_no_gender_label(woman, script, words):
    assert table_line(scripted(**script).classify(woman, RATE)).startswith(words)
