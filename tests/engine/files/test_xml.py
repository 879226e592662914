import pytest

from engine.files.xml import MAX_DEPTH, parse_xml
from engine.system.errors import InputError


def nested(depth):
    return b"<a>" * depth + b"</a>" * depth


def test_a_file_at_the_limit_of_nesting_is_read():
    assert len(list(parse_xml(nested(MAX_DEPTH)).iter())) == MAX_DEPTH


LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (nested(MAX_DEPTH + 1), "nested deeper"),
        (nested(5000), "nested deeper"),
        (b"<a><b></a>", "damaged"),
        (b"", "damaged"),
        (b"<a>caf\xe9</a>", "encoding that it declares"),
        (b'<?xml version="1.0" encoding="utf-16"?><a/>', "encoding that it declares"),
        (b'<!DOCTYPE a [<!ENTITY e "x">]><a b="&e;"/>', "entities"),
        (b'<!DOCTYPE a SYSTEM "absent.dtd"><a>&e;</a>', "entities"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e9;</a>'.encode(), "entities"),
    ],
    ids=range(9),
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_xml(data)


def test_an_entity_that_names_a_file_is_refused(tmp_path):
    other = tmp_path / "other.txt"
    other.write_text("<not well-formed")
    with pytest.raises(InputError, match="entities"):
        parse_xml(f'<!DOCTYPE a [<!ENTITY e SYSTEM "{other.as_uri()}">]><a>&e;</a>'.encode())
