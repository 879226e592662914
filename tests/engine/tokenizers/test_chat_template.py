import sys

import pytest

from engine.system.errors import ModelError
from engine.tokenizers import chat_template
from engine.tokenizers.chat_template import user_turn

TURN = "{{ messages[0].content }}"


def test_it_gives_the_text_around_a_turn():
    template = (
        "{{ bos_token }}\n  {% for each in messages %}\n[{{ each.role | tojson }} é] {{ each.content }}{% break %}"
        "{% endfor %}{% if add_generation_prompt %}{% generation %} >{% endgeneration %}{% endif %}"
    )
    assert user_turn(template, {"bos_token": "<s>"}) == ('<s>\n["user" é] ', " >")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}" + TURN, "SecurityError"),
        ("{{ messages.append(1) }}" + TURN, "SecurityError"),
        ("{% include 'config.json' %}" + TURN, "no loader"),
        ("{{ raise_exception('Start with a system turn.') }}", "Start with a system turn"),
        ("{% if %}", "TemplateSyntaxError"),
        ("Hello.", "turn once"),
        ("{{ 'a' * 30000 }}" + TURN, "20,000 characters"),
    ],
)
def test_a_template_that_fails_or_leaves_its_sandbox_is_refused(template, message):
    with pytest.raises(ModelError, match=message):
        user_turn(template, {})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_template_has_little_memory():
    with pytest.raises(ModelError, match="MemoryError"):
        user_turn("{{ ('a' * (messages | length * 2**31)) | length }}" + TURN, {})


def test_a_template_has_little_time(monkeypatch):
    monkeypatch.setattr(chat_template, "_SECONDS", 1)
    with pytest.raises(ModelError, match="stopped after"):
        user_turn("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", {})
