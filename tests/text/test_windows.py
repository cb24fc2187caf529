"""The words around a mention that count as its context."""

from mcn_uima import Mention
from mcn_uima.text.windows import Context, Passages, Section, occurrences, window_at, windows_of


def test_a_window_has_its_heading_and_stays_in_its_section():
    note = "Allergies: None.\nLab results: Normal. The PT was 11. Good.\nPlan: Home."
    begin = note.index("PT")
    mention = Mention("PT", None, note, begin, begin + 2)
    [full, sentence], others = windows_of(Context.of(mention))
    assert full == (("lab", "results"), ("normal", "the"), ("was", "11", "good"))
    assert (sentence.before, sentence.after, others) == (("the",), ("was", "11"), [])
    passages = Passages(
        [(0, 5), (begin, begin + 6)], [Section((0, begin + 9), "history_of_illness")]
    )
    [full, sentence], _ = windows_of(Context.of(mention, passages))
    assert (full.heading, full.after) == (("history", "of", "illness"), ("was", "11"))
    assert (sentence.before, sentence.after) == ((), ("was",))


def test_a_window_is_ten_words_on_each_side():
    note = " ".join(f"w{n}" for n in range(41))
    window = window_at(note, (note.index("w20"), note.index(" w21")))
    assert window.words == tuple(f"w{n}" for n in range(10, 31) if n != 20)


def test_a_note_is_searched_once_for_all_mentions_of_a_text():
    text = "".join(f"CP on day {day}.\n" for day in range(100, 400))
    occurrences.cache_clear()
    for begin in range(0, len(text), 15):
        context = Context.of(Mention("CP", None, text, begin, begin + 2))
        assert len(windows_of(context)[1]) == 4
    assert occurrences.cache_info().misses == 1
