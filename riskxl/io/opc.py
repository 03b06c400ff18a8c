"""Reads the structure of an xlsx or xlsm package (Open Packaging Conventions)."""

import posixpath
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from riskxl.errors import InputError


class CorruptPackageError(InputError):
    """A package with a missing or malformed part."""

    def __init__(self, detail: object) -> None:
        super().__init__(
            f"is damaged ({detail}).", "Open it in a spreadsheet, save it again and retry."
        )
        self.detail = str(detail)


class ArchiveParts(Mapping[str, bytes]):
    """The parts of `archive`, each decompressed on access and not retained."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = dict.fromkeys(archive.namelist())

    def __getitem__(self, name: str) -> bytes:
        return self._archive.read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class PackageReader[Parts: Mapping[str, bytes]]:
    """Resolves the relationships between `parts`, which maps part names to their bytes.

    Attributes
    ----------
    workbook : str
        The name of the workbook part.
    relationship_namespace : str
        Differs between transitional and strict files.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        main = self.find_relationship("", "officeDocument")
        if main is None:
            raise CorruptPackageError("it holds no workbook")
        self.relationship_namespace, self.workbook = main

    @property
    def id_attribute(self) -> str:
        return f"{{{self.relationship_namespace}}}id"

    def parse_xml(self, part: str) -> Any:
        """The root element of `part`."""
        try:
            return self._parse_bytes(self.parts[part])
        except KeyError, SyntaxError:
            raise CorruptPackageError(f"{part} cannot be read") from None

    def _parse_bytes(self, content: bytes) -> Any:
        """A subclass that writes parts overrides this with a parser that keeps prefixes."""
        return ElementTree.fromstring(content)

    @staticmethod
    def get_relationships_part(part: str) -> str:
        """The name of the part that lists the relationships of `part`."""
        directory, name = posixpath.split(part)
        return posixpath.join(directory, "_rels", f"{name}.rels")

    def get_relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """The type and target (a part name or an external URI) of each relationship, by ID."""
        relationships = {}
        for link in self.parse_xml(self.get_relationships_part(part)).iterfind("{*}Relationship"):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                path = posixpath.join("/", posixpath.dirname(part), target)
                target = posixpath.normpath(path).lstrip("/")
                target = target if target in self.parts else unquote(target)
            relationships[link.get("Id")] = (link.get("Type", ""), target)
        return relationships

    def find_relationship(self, part: str, kind: str) -> tuple[str, str] | None:
        """The namespace and target of the first relationship of `part` of type `kind`."""
        for full_type, target in self.get_relationships(part).values():
            namespace, _, name = full_type.rpartition("/")
            if name == kind:
                return namespace, target
        return None

    def get_sheet_parts(self) -> dict[str, str]:
        """The part name of each sheet, by sheet name."""
        relationships = self.get_relationships(self.workbook)
        return {
            sheet.get("name"): relationships[key][1]
            for sheet in self.parse_xml(self.workbook).iterfind("{*}sheets/{*}sheet")
            if (key := sheet.get(self.id_attribute)) in relationships
        }
