import pytest

from engine.files.text_files import read_lines
from engine.text.identifying import other_language

GERMAN = "Der Zug nach Hamburg fährt heute leider nicht, weil es stark geschneit hat."
CHINESE = "因为下了大雪，今天开往北京的火车全部停运了。"
THAI = "วันนี้รถไฟไปเชียงใหม่ไม่วิ่งเพราะฝนตกหนัก"


@pytest.mark.parametrize(
    ("text", "expected", "found"),
    [
        (GERMAN, "en", "de"),
        (CHINESE, "eng_Latn", "zh"),
        (THAI, "English", "th"),
        (GERMAN, "de-AT", None),
        (CHINESE, "cmn_Hans", None),
        ("Der Zug", "en", None),  # too short to tell
        (GERMAN, "", None),
        (GERMAN, "tvl", None),  # which it can't recognise
        ("12.5 + 7 = 19.5 " * 20, "en", None),
    ],
)
def test_only_a_plain_case_is_named(text, expected, found):
    assert other_language(text, expected) == found


def test_news_is_seldom_mistaken(shared_data):
    english, german = (list(read_lines(shared_data / "wmt14" / f"en-de.{side}"))[-300:] for side in ("en", "de"))
    assert sum(other_language(line, "en") is not None for line in english) <= 1
    assert sum(other_language(line, "en") == "de" for line in german) >= 270
