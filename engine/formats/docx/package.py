"""The zip file that holds a Word document's parts."""

import copy
import io
import zipfile
from collections.abc import Mapping

from lxml import etree

from engine.files.archives import check_unpacked_size, open_zip, unzipped
from engine.files.xml import parse_xml
from engine.formats.base import MAX_DOCUMENT_BYTES
from engine.system.errors import InputError

MAX_UNPACKED_BYTES = 5 * MAX_DOCUMENT_BYTES

_CONTENT_TYPES = "[Content_Types].xml"


class Package:
    def __init__(self, data: bytes) -> None:
        if data.startswith(b"{\\rtf"):
            raise InputError("It is an RTF file. Open it in Word or LibreOffice, and save it as .docx.")
        self._data = data
        self._zip = open_zip(io.BytesIO(data), ".docx")
        _check_members(self._zip.infolist())
        # Part names ignore case.
        self._members = {member.filename.lower(): member for member in self._zip.infolist()}
        for member in self._zip.infolist():  # a damaged picture should show now, and not after the translating
            self._read(member)

    def names(self) -> list[str]:
        return list(self._members)

    def content_types(self) -> dict[str, str]:
        """By part name. Both are in lower case, since neither's case counts."""
        if _CONTENT_TYPES.lower() not in self._members:
            raise InputError("It is a zip file, but no Word document. Save it as .docx.")
        declared = self.xml(_CONTENT_TYPES.lower())
        defaults = {each.get("Extension", "").lower(): each for each in declared.findall("{*}Default")}
        overrides = {each.get("PartName", "").lower().lstrip("/"): each for each in declared.findall("{*}Override")}
        entries = {name: overrides.get(name, defaults.get(name.rpartition(".")[2])) for name in self._members}
        return {name: entry.get("ContentType", "").lower() for name, entry in entries.items() if entry is not None}

    def xml(self, name: str) -> etree._Element:
        """A fresh tree."""
        try:
            return parse_xml(self._read(self._members[name]))
        except InputError as error:
            raise InputError(f"Its part {name} can't be used. {error}") from error

    def with_parts(self, roots: Mapping[str, etree._Element]) -> bytes:
        """The file with those parts replaced. All others keep their bytes and their order."""
        if not roots:
            return self._data
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as written:
            written.comment = self._zip.comment
            for member in self._zip.infolist():
                root = roots.get(member.filename.lower())
                content = self._read(member) if root is None else _serialised(root)
                written.writestr(copy.copy(member), content)
        return output.getvalue()

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        with unzipped(self._zip, member, f"Its part {member.filename}") as file:
            return file.read(member.file_size + 1)  # with no size given, zipfile would unpack all that is there


def _serialised(root: etree._Element) -> bytes:
    return etree.tostring(root.getroottree(), encoding="UTF-8", xml_declaration=True, standalone=True)


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    if len({member.filename.lower() for member in members}) < len(members):
        raise InputError("It is damaged: two of its parts have the same name.")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(f"It unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB.")
    for member in members:
        if member.file_size > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES // 2**20
            raise InputError(f"Its part {member.filename} unpacks to more than the limit of {limit} MiB.")
        if member.filename.lower().endswith(".xml"):  # a blank bitmap may pack as well as it likes
            check_unpacked_size(f"Its part {member.filename}", member.file_size, member.compress_size)
