"""Repairs a workbook whose formulas Excel linked to one machine's copy of the add-in.

Excel saves `=FAIR_ALE(...)` as `[1]!FAIR_ALE(...)`, where 1 is the index of an external link.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from riskxl.errors import InputError, error_context
from riskxl.hosts.marshalling import HELP
from riskxl.io.backup import read_file_bytes
from riskxl.io.xlsx.package import CONTENT_TYPES, Package

_ADD_IN_PATTERN = re.compile(r"(?:^|[\\/])riskxl(?: ?\(\d+\))?\.xlam$", re.IGNORECASE)
_FUNCTION_NAMES = "|".join(HELP)
_FORMULA_TAGS = (
    "f",
    "formula",
    "formula1",
    "formula2",
    "definedName",
    "calculatedColumnFormula",
    "totalsRowFormula",
)


def is_add_in(address: str) -> bool:
    """Whether `address`, a link's path or URL, refers to a copy of riskxl.xlam."""
    return bool(_ADD_IN_PATTERN.search(unquote(address)))


def open_package(path: Path) -> tuple[bytes, Package]:
    """Return the bytes of the workbook at `path`, and its parsed package."""
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".xltx", ".xltm"):
        raise InputError(
            f"{path}: external links can be read only from an xlsx or xlsm file.",
            "Save it in one of those formats.",
        )
    content = read_file_bytes(path)
    with error_context(str(path)):
        return content, Package(content)


def count_calls(package: Package) -> int:
    """Count the formulas that call riskxl, including each cell of a shared formula."""
    call = re.compile(rf"\b(?:{_FUNCTION_NAMES})\(", re.IGNORECASE)
    total = 0
    for part in package.get_sheet_parts().values():
        formulas = package.parse_xml(part).findall(".//{*}c/{*}f")
        calling_formulas = [f for f in formulas if call.search(f.text or "")]
        shared_indexes = {f.get("si") for f in calling_formulas} - {None}
        total += len(calling_formulas) + sum(
            not f.text and f.get("si") in shared_indexes for f in formulas
        )
    return total


def repair_links(package: Package, keep_startup_links: bool = False) -> int:
    """Remove add-in prefixes from the formulas in `package`, and return the number changed.

    Excel writes the prefix `_xludf.` when it saves without the add-in loaded. A startup link
    names a file in XLSTART, which Excel resolves for each user.
    """
    links = list(_list_links(package, keep_startup_links))
    addin_link_numbers = [
        number for number, (_, _, is_addin_link) in enumerate(links, 1) if is_addin_link
    ]
    # LibreOffice saves such a workbook with the prefixes but without the link.
    other_link_numbers = "|".join(
        str(number) for number in range(1, len(links) + 1) if number not in addin_link_numbers
    )
    prefixes = rf"_xludf\.|\[(?!(?:{other_link_numbers})\])\d+\]!"
    linked_call = re.compile(
        rf"""("[^"]*"|'[^']*')|(?:{prefixes})+(?=(?:{_FUNCTION_NAMES})\()""", re.IGNORECASE
    )
    changed_count = 0
    for part, content in list(package.parts.items()):
        if part.endswith(".xml") and re.search(prefixes.encode(), content):
            with package.edit_xml(part) as root:
                for formula in root.iter(*(f"{{*}}{tag}" for tag in _FORMULA_TAGS)):
                    repaired_text = linked_call.sub(
                        lambda match: match[1] or "", formula.text or ""
                    )
                    if repaired_text != (formula.text or ""):
                        formula.text = repaired_text
                        changed_count += 1
    # Formulas refer to a link by its index, so only the last link can be removed.
    while len(links) in addin_link_numbers and not _is_referenced(package, len(links)):
        relationship_id, part, _ = links.pop()
        _remove_link(package, relationship_id, part)
    return changed_count


def _list_links(package: Package, keep_startup_links: bool) -> Iterator[tuple[str, str, bool]]:
    """Yield each external link's relationship ID and part, and whether it is to be repaired."""
    relationships = package.get_relationships(package.workbook)
    for link in package.parse_xml(package.workbook).iterfind("{*}externalReferences/*"):
        relationship_id = next(iter(link.attrib.values()))
        part = relationships[relationship_id][1]
        has_address = package.get_relationships_part(part) in package.parts
        addresses = package.get_relationships(part).values() if has_address else ()
        kinds = [kind for kind, address in addresses if is_add_in(address)]
        is_kept = keep_startup_links and any(kind.endswith("/xlStartup") for kind in kinds)
        yield relationship_id, part, bool(kinds) and not is_kept


def _is_referenced(package: Package, number: int) -> bool:
    """Whether any part but the shared strings contains `[number]`. False positives are safe."""
    return any(
        f"[{number}]".encode() in content
        for part, content in package.parts.items()
        if part.endswith((".xml", ".vml")) and "sharedStrings" not in part
    )


def _remove_link(package: Package, relationship_id: str, part: str) -> None:
    del package.parts[part], package.parts[package.get_relationships_part(part)]
    with package.edit_xml(package.workbook) as workbook:
        links = workbook.find("{*}externalReferences")
        links.remove(links[-1])
        if len(links) == 0:
            workbook.remove(links)
    for index_part, attribute, value in (
        (package.get_relationships_part(package.workbook), "Id", relationship_id),
        (CONTENT_TYPES, "PartName", f"/{part}"),
    ):
        with package.edit_xml(index_part) as root:
            root[:] = [entry for entry in root if entry.get(attribute) != value]
