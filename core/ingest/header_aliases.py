"""Known headers: the field names, their aliases, and the vendor presets."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

from core.ingest.options import ColumnMapping
from core.paths import ASSETS_DIRECTORY
from core.schema import FIELDS

_CURRENCY_SUFFIX = re.compile(r"[(\[]\s*(?:in )?([A-Za-z]{3}|[$£€¥₹])\s*[)\]]\s*$")


@dataclass(frozen=True)
class RowTypeRule:
    """Assigns `type`, which `core.row_types` lists, to the rows that satisfy every condition.

    A pattern must match a whole cell, ignoring case, and only the empty pattern matches an empty cell. A rule is
    skipped if the file lacks one of its columns.
    """

    type: str
    headers: dict[str, str] = field(default_factory=dict)
    """Patterns by header."""
    fields: dict[str, str] = field(default_factory=dict)
    """Patterns by mapped field."""
    except_fields: dict[str, str] = field(default_factory=dict)
    """Patterns by mapped field that must not match."""
    sign: Literal["positive", "negative"] | None = None
    scope: Literal["shop", "statement"] | None = None
    """Restricts the rule to a shop's sales, or to payments to merchants."""
    can_be_product: bool = False
    """Whether the rule is skipped on a line that has its own product code, or a quantity above 1."""


@dataclass(frozen=True)
class Preset:
    """The column mapping of one vendor's export, loaded from `assets/presets`."""

    name: str
    kind: str
    required_headers: list[list[str]]
    """The preset applies to a file that has at least one header from each list."""
    columns: ColumnMapping
    """An empty list disables inference of that field."""
    is_bank_statement: bool = False
    row_types: list[RowTypeRule] = field(default_factory=list)
    added_headers: list[str] = field(default_factory=list)
    """Signed amounts that are added to `amount`."""
    included_headers: list[str] = field(default_factory=list)
    """Charges that `amount` includes, and that are subtracted from its magnitude."""
    promotion_headers: list[str] = field(default_factory=list)
    """Discounts on the line, unless they equal its shipping charge."""
    refund_customer_header: str | None = None
    """The column that identifies the customer on a `refund` row."""
    empty_cell: str | None = None
    """The text that the vendor writes for a missing value."""
    item_list_header: str | None = None
    """A column that lists an order's products with their quantities, separated by commas."""
    included_tax_header: str | None = None
    """The tax that the last `amount` column includes, on rows in one of `included_tax_currencies`."""
    included_tax_currencies: list[str] = field(default_factory=list)
    has_minor_unit_api: bool = False
    """Whether the vendor's API writes the same headers in lower case, with amounts in minor units."""
    marketplace: str | None = None
    """Presets with the same value are alternative reports of the same sales."""


@lru_cache(maxsize=8192)
def normalize_header(header: str) -> str:
    """Return `header` without case, accents, punctuation or a currency suffix: `Net Amount (EUR)` is `netamount`."""
    decomposed = unicodedata.normalize("NFKD", _CURRENCY_SUFFIX.sub("", header).casefold().replace("%", "percent"))
    return "".join(filter(str.isalnum, decomposed))


def extract_currency_suffix(header: str) -> str | None:
    """Return the three letters or currency symbol in brackets at the end of `header`, in upper case, or None."""
    match = _CURRENCY_SUFFIX.search(header)
    return match[1].upper() if match else None


@cache
def load_header_aliases() -> ColumnMapping:
    """Return each field's normalized headers in priority order, starting with the field name."""
    aliases = tomllib.loads((ASSETS_DIRECTORY / "headers.toml").read_text(encoding="utf-8"))
    return {name: [normalize_header(alias) for alias in [name, *aliases.get(name, [])]] for name in FIELDS}


@cache
def load_presets() -> list[Preset]:
    """Return the presets, most specific first."""
    paths = sorted((ASSETS_DIRECTORY / "presets").glob("*.toml"))
    documents = [tomllib.loads(path.read_text(encoding="utf-8")) for path in paths]
    presets = [
        Preset(row_types=[RowTypeRule(**rule) for rule in document.pop("row_types", [])], **document)
        for document in documents
    ]
    return sorted(presets, key=lambda preset: -len(preset.required_headers))


@cache
def load_row_type_rules() -> list[RowTypeRule]:
    """Return the rules that apply to any transactions file, in priority order."""
    document = tomllib.loads((ASSETS_DIRECTORY / "row-types.toml").read_text(encoding="utf-8"))
    return [RowTypeRule(**rule) for rule in document["row_types"]]


@cache
def get_known_headers() -> frozenset[str]:
    """Return every normalized header that an alias or a preset maps to a field."""
    mappings = [load_header_aliases(), *(preset.columns for preset in load_presets())]
    return frozenset(normalize_header(name) for mapping in mappings for names in mapping.values() for name in names)


def find_preset(kind: str, headers: list[str]) -> Preset | None:
    """Return the most specific preset of `kind` that applies to `headers`, or None."""
    normalized_headers = set(map(normalize_header, headers))
    for preset in load_presets():
        if preset.kind == kind and all(
            normalized_headers & set(map(normalize_header, alternatives)) for alternatives in preset.required_headers
        ):
            return preset
    return None


def compute_header_signature(kind: str, headers: list[str]) -> str:
    """Return a key that is equal for files of one `kind` with the same `headers`, in any order or letter case."""
    return " ".join([kind, *sorted(map(normalize_header, headers))])
