"""An editable xlsx or xlsm package. A part that is not edited is kept byte for byte."""

import io
import itertools
import posixpath
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import contextmanager

from lxml import etree

from riskxl.io.opc import ArchiveParts, CorruptPackageError, PackageReader

CONTENT_TYPES = "[Content_Types].xml"

_SPREADSHEET = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_PARSER = etree.XMLParser(resolve_entities=False)


def append_child(parent: etree._Element, tag: str, /, **attributes: str) -> etree._Element:
    """Append an element in its parent's namespace."""
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)


def find_unused_name(pattern: str, used_names: Container[str]) -> str:
    """Fill `pattern` with the lowest number that gives none of the lower-case `used_names`."""
    names = map(pattern.format, itertools.count(1))
    return next(name for name in names if name.lower() not in used_names)


class Package(PackageReader[dict[str, bytes]]):
    """A package in memory. `parts` maps each part's name to its bytes, and is mutable."""

    def __init__(self, content: bytes) -> None:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                self._entries = {entry.filename: entry for entry in archive.infolist()}
                self._comment = archive.comment
                parts = dict(ArchiveParts(archive))
        except (zipfile.BadZipFile, zlib.error) as error:
            raise CorruptPackageError(error) from None
        super().__init__(parts)

    def _parse_bytes(self, content: bytes) -> etree._Element:
        return etree.fromstring(content, _PARSER)

    @contextmanager
    def edit_xml(self, part: str) -> Iterator[etree._Element]:
        """Yield the root element of `part`, and write it back only if it was changed."""
        root = self.parse_xml(part)
        before = etree.tostring(root)
        yield root
        if etree.tostring(root) != before:
            self.parts[part] = etree.tostring(
                root.getroottree(), encoding="UTF-8", xml_declaration=True, standalone=True
            )

    def add_sheet(self, name: str, body: str) -> str:
        """Append a worksheet, which keeps other sheets' indices, and return its part name."""
        part, key = self._add_part("worksheets/sheet{}.xml", "worksheet", "worksheet", body)
        with self.edit_xml(self.workbook) as workbook:
            sheets = workbook.find("{*}sheets")
            number = 1 + max(int(sheet.get("sheetId")) for sheet in sheets.iterfind("{*}sheet"))
            append_child(sheets, "sheet", name=name, sheetId=str(number)).set(
                self.id_attribute, key
            )
        return part

    def ensure_styles_part(self, default_body: str) -> str:
        """Return the name of the styles part, creating it from `default_body` if it is absent."""
        if relationship := self.find_relationship(self.workbook, "styles"):
            return relationship[1]
        is_name_used = any(name.lower().endswith("styles.xml") for name in self.parts)
        # Some readers look only for styles.xml.
        pattern = "styles{}.xml" if is_name_used else "styles.xml"
        return self._add_part(pattern, "styles", "styleSheet", default_body)[0]

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            archive.comment = self._comment
            for name, content in self.parts.items():
                entry = zipfile.ZipInfo(name)
                if name in self._entries:
                    entry.external_attr = self._entries[name].external_attr
                archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return stream.getvalue()

    def _add_part(self, pattern: str, kind: str, root: str, body: str) -> tuple[str, str]:
        directory = posixpath.dirname(self.workbook)
        part = find_unused_name(
            posixpath.join(directory, pattern), {name.lower() for name in self.parts}
        )
        namespace = etree.QName(self.parse_xml(self.workbook)).namespace
        self.parts[part] = (
            '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
            f'<{root} xmlns="{namespace}">{body}</{root}>'
        ).encode()
        with self.edit_xml(CONTENT_TYPES) as types:
            append_child(
                types, "Override", PartName=f"/{part}", ContentType=f"{_SPREADSHEET}.{kind}+xml"
            )
        key = find_unused_name(
            "rId{}", {key.lower() for key in self.get_relationships(self.workbook)}
        )
        with self.edit_xml(self.get_relationships_part(self.workbook)) as links:
            target = part.removeprefix(directory).lstrip("/")
            append_child(
                links,
                "Relationship",
                Id=key,
                Type=f"{self.relationship_namespace}/{kind}",
                Target=target,
            )
        return part, key
