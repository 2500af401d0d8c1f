"""Contact files in the import formats of Klaviyo, Mailchimp, Meta and Google."""

import hashlib
import unicodedata
from collections.abc import Callable
from contextlib import suppress

import pandas as pd
import phonenumbers

from core.campaigns.countries import find_country_code
from core.contact_details import normalize_emails, normalize_text, truncate_mailchimp_fields

AD_FORMATS = ("meta", "google")
MIN_AD_AUDIENCE_SIZE = 100
OFFER_HEADERS = {
    "campaign": "Campaign",
    "item_name": "Offer Product",
    "item": "Offer Product SKU",
    "percent": "Discount Percent",
    "channel": "Channel",
    "send_date": "Send Date",
    "send_time": "Send Time",
}
TERM_HEADERS = {"offer": "Offer", "code": "Discount Code", "end_date": "Offer Ends", "link": "Offer Link"}
"""The optional columns of `contacts`."""
NAME_HEADERS = {"first_name": "First Name", "last_name": "Last Name"}


def build_klaviyo_table(contacts: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each valid email in `contacts`, with the name and the offer."""
    return _build_email_table(contacts, "Email")


def build_mailchimp_table(contacts: pd.DataFrame) -> pd.DataFrame:
    """Return one row for each valid email in `contacts`, with text truncated to Mailchimp's limit."""
    return truncate_mailchimp_fields(_build_email_table(contacts, "Email Address"))


def build_meta_table(contacts: pd.DataFrame) -> pd.DataFrame:
    """Return the normalized SHA-256 identifiers of the `contacts` that have an email or a phone number."""
    country_codes = _get_country_codes(contacts)
    postcodes = _normalize_postcodes(contacts).str.replace(r"[\s-]", "", regex=True)
    columns = {
        "email": normalize_emails(contacts["email"]),
        "phone": _normalize_phones(contacts).str.removeprefix("+"),
        "fn": _remove_non_letters(contacts["first_name"]),
        "ln": _remove_non_letters(contacts["last_name"]),
        "zip": postcodes.mask(country_codes == "US", postcodes.str[:5]),
        "country": country_codes,
    }
    return _drop_unmatchable_rows(pd.DataFrame({name: _hash_values(values) for name, values in columns.items()}))


def build_google_table(contacts: pd.DataFrame) -> pd.DataFrame:
    """Return the `contacts` that have an email or a phone number. All but the country and postcode are hashed."""
    emails = normalize_emails(contacts["email"])
    local_parts, domains = emails.str.replace(r"@.*", "", regex=True), emails.str.replace(r".*@", "@", regex=True)
    is_gmail = emails.str.endswith(("@gmail.com", "@googlemail.com"))
    columns = {
        "Email": _hash_values(emails.mask(is_gmail, local_parts.str.replace(".", "") + domains)),
        "Phone": _hash_values(_normalize_phones(contacts)),
        **{header: _hash_values(contacts[name]) for name, header in NAME_HEADERS.items()},
        "Country": _get_country_codes(contacts),
        "Zip": _normalize_postcodes(contacts),
    }
    return _drop_unmatchable_rows(pd.DataFrame(columns))


CONTACT_FORMATS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "klaviyo": build_klaviyo_table,
    "mailchimp": build_mailchimp_table,
    "meta": build_meta_table,
    "google": build_google_table,
}


def _build_email_table(contacts: pd.DataFrame, email_header: str) -> pd.DataFrame:
    contacts = contacts.assign(
        email=normalize_emails(contacts["email"]), percent=(100 * contacts["discount"]).round().astype(int)
    )
    headers = {"email": email_header} | NAME_HEADERS | OFFER_HEADERS
    headers |= {name: header for name, header in TERM_HEADERS.items() if name in contacts}
    return contacts.dropna(subset="email").drop_duplicates("email")[list(headers)].rename(columns=headers)


def _drop_unmatchable_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Drop duplicates, and rows in which both email and phone, the first two columns, are null."""
    return table.dropna(subset=table.columns[:2], how="all").drop_duplicates()


def _hash_values(values: pd.Series) -> pd.Series:
    digests = normalize_text(values).map(lambda text: hashlib.sha256(text.encode()).hexdigest(), na_action="ignore")
    return digests.astype("str")


def _get_country_codes(contacts: pd.DataFrame) -> pd.Series:
    codes = {name: find_country_code(name) for name in contacts["country"].dropna().unique()}
    return contacts["country"].map(codes).astype("str")


def _normalize_phones(contacts: pd.DataFrame) -> pd.Series:
    """Return phone numbers in E.164. A number with neither a calling code nor a `country` becomes null."""

    def format_phone(phone: object, country_code: object) -> str | None:
        with suppress(phonenumbers.NumberParseException):
            text = str(phone).lstrip("'")
            region = country_code if isinstance(country_code, str) else None
            number = phonenumbers.parse(text if region or text[:2] != "00" else f"+{text[2:]}", region)
            if phonenumbers.is_possible_number(number):
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
        return None

    phones = map(format_phone, contacts["phone"], _get_country_codes(contacts), strict=True)
    return pd.Series(phones, contacts.index, "str")


def _normalize_postcodes(contacts: pd.DataFrame) -> pd.Series:
    """Remove a spreadsheet's leading apostrophe, and restore the leading zeros that it drops from a US ZIP code."""
    postcodes = contacts["postcode"].str.strip().str.lstrip("'").str.strip()
    is_truncated = (_get_country_codes(contacts) == "US") & postcodes.str.fullmatch(r"\d{3,4}")
    return postcodes.mask(is_truncated, postcodes.str.zfill(5)).mask(postcodes == "")


def _remove_non_letters(names: pd.Series) -> pd.Series:
    """Keep the letters and combining marks of any script, in Unicode normal form C."""

    def filter_letters(name: str) -> str:
        return "".join(char for char in unicodedata.normalize("NFC", name) if unicodedata.category(char)[0] in "LM")

    return names.map(filter_letters, na_action="ignore")
