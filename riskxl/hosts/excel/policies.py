"""Reads, and never changes, the Windows settings that stop Excel from running the add-in."""

import ntpath
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from riskxl.hosts.checks import Check

_DEFENDER_RULES = {
    "d4f940ab-401b-4efc-aadc-ad5f3c50688a": "Office applications from creating child processes",
    "92e97fa1-2edf-4476-bdd6-9dd0b4dddc7b": "Win32 API calls from Office macros",
}
_BLOCK_OR_WARN = ("1", "6")
# In order of precedence: cloud policy, group policy, then the machine's or the user's own setting.
_OFFICE_POLICY_KEYS = (
    r"HKEY_CURRENT_USER\Software\Policies\Microsoft\Cloud\Office\16.0",
    r"HKEY_LOCAL_MACHINE\Software\Policies\Microsoft\Office\16.0",
    r"HKEY_CURRENT_USER\Software\Policies\Microsoft\Office\16.0",
)
_OFFICE_KEYS = (*_OFFICE_POLICY_KEYS, r"HKEY_CURRENT_USER\Software\Microsoft\Office\16.0")
_DEFENDER_KEYS = (
    r"HKEY_LOCAL_MACHINE\Software\Policies\Microsoft\Windows Defender",
    r"HKEY_LOCAL_MACHINE\Software\Microsoft\Windows Defender",
)
_BLOCKING_FLAGS = {
    r"Common\VBAOff": "VBA is disabled",
    r"Excel\Security\RequireAddinSig": "add-ins must be signed, and this one is not",
    r"Excel\Security\DisableAllAddins": "all add-ins are disabled",
    r"Excel\Security\Trusted Locations\AllLocationsDisabled": "XLSTART is not trusted",
}
_ALLOW_USER_LOCATIONS = r"Common\Security\Trusted Locations\Allow User Locations"
_LOCATION_KEYS = (
    r"Excel\Security\Trusted Locations",
    r"Common\Security\Trusted Locations\All Applications",
)
_MAX_POLICY_LOCATIONS = 20  # Office's administrative templates define Location1 to Location20.
_FALLBACK_REMEDY = "Until then, `riskxl run` and LibreOffice give the same figures."


def check_policies(startup_directory: Path) -> Iterator[Check]:
    blocked = [action for rule, action in _DEFENDER_RULES.items() if _is_enforced(rule)]
    problem = (
        f"An attack surface reduction rule blocks {' and '.join(blocked)}. Ask your administrator "
        f"to exclude riskxl's Python and add-in, if that is not done yet. {_FALLBACK_REMEDY}"
    )
    yield Check("Microsoft Defender lets Excel start Python", problem if blocked else None)
    causes = [
        cause for flag, cause in _BLOCKING_FLAGS.items() if _read_setting(_OFFICE_KEYS, flag) == "1"
    ]
    is_policy_only = _read_setting(_OFFICE_KEYS, _ALLOW_USER_LOCATIONS) == "0"
    if is_policy_only and not _is_trusted_by_policy(startup_directory):
        causes.append(f"only locations set by policy are trusted, and {startup_directory} is not")
    problem = (
        f"In Office's security settings, {' and '.join(causes)}. Ask your administrator to sign "
        f"or allow the add-in. {_FALLBACK_REMEDY}"
    )
    yield Check("Excel's Trust Center lets the add-in load", problem if causes else None)


def _is_enforced(rule: str) -> bool:
    mode = _read_setting(_DEFENDER_KEYS, rf"Windows Defender Exploit Guard\ASR\Rules\{rule}")
    # Intune keeps all rules in one value: "rule=1|rule=2".
    managed_rules = _read_setting(_DEFENDER_KEYS, r"Policy Manager\ASRRules").lower()
    return any(mode == each or f"{rule}={each}" in managed_rules for each in _BLOCK_OR_WARN)


def _is_trusted_by_policy(directory: Path) -> bool:
    for key in _LOCATION_KEYS:
        for index in range(_MAX_POLICY_LOCATIONS + 1):
            path, allows_subdirectories = (
                _read_setting(_OFFICE_POLICY_KEYS, rf"{key}\Location{index}\{name}")
                for name in ("Path", "AllowSubfolders")
            )
            trusted = (
                [directory, *directory.parents] if allows_subdirectories == "1" else [directory]
            )
            if Path(ntpath.expandvars(path)) in trusted:
                return True
    return False


def _read_setting(root_keys: tuple[str, ...], value_path: str) -> str:
    """The value at `value_path` under the first of `root_keys` that has it; empty if none does."""
    winreg = import_module("winreg")
    for root_key in root_keys:
        hive, *key_parts, name = rf"{root_key}\{value_path}".split("\\")
        try:
            with winreg.OpenKey(getattr(winreg, hive), "\\".join(key_parts)) as key:
                return str(winreg.QueryValueEx(key, name)[0])
        except OSError:
            continue
    return ""
