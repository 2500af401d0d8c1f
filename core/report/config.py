"""The report settings that a workspace stores."""

import base64
import io
from datetime import date

from PIL import Image, ImageOps
from pydantic import BaseModel, ConfigDict

from core.errors import UserError
from core.storage.settings import Setting
from core.storage.workspace import Workspace

DEFAULT_TITLE = "Customer report"
MAX_TITLE_LENGTH, MAX_INTRODUCTION_LENGTH, MAX_COMMENT_LENGTH = 90, 1500, 400
LOGO_FORMATS = ("PNG", "JPEG", "WEBP")
MAX_LOGO_SIZE = (900, 300)

_CONFIG = Setting[dict[str, object]]("report", {})
_LOGO = Setting[str | None]("report logo", None)
"""A Base64-encoded PNG."""


class ReportConfig(BaseModel):
    """What the report covers, and the user's own texts. Field names are stored."""

    model_config = ConfigDict(frozen=True)

    title: str = ""
    """Empty selects `DEFAULT_TITLE`."""
    period_preset: str | None = None
    """A label from `build_period_presets`, so that the period moves with each import."""
    dates: tuple[date, date] | None = None
    """A fixed period, which takes precedence over `period_preset`."""
    audience: str | None = None
    excluded_chapters: list[str] = []
    """Keys of `REPORT_CHAPTERS`. Exclusions are stored, so that a chapter of a later release is included."""
    introduction: str = ""
    comments: dict[str, str] = {}
    """By chapter key."""


def read_report_config(workspace: Workspace) -> ReportConfig:
    """Return the config stored in `workspace`, or the default."""
    return ReportConfig.model_validate(_CONFIG.get(workspace))


def save_report_config(workspace: Workspace, config: ReportConfig) -> None:
    """Store `config` in `workspace`."""
    _CONFIG.save(workspace, config.model_dump(mode="json"))


def rename_report_audience(workspace: Workspace, previous_name: str, name: str) -> None:
    """Store `name` as the report's audience if that is `previous_name`."""
    if (config := read_report_config(workspace)).audience == previous_name:
        save_report_config(workspace, config.model_copy(update={"audience": name}))


def read_logo(workspace: Workspace) -> bytes | None:
    """Return the logo of `workspace` as a PNG, if it has one."""
    encoded_logo = _LOGO.get(workspace)
    return base64.b64decode(encoded_logo) if encoded_logo else None


def save_logo(workspace: Workspace, contents: bytes) -> None:
    """Store the image in `contents` as a PNG within `MAX_LOGO_SIZE`. Raises `UserError` if it cannot be decoded."""
    try:
        with Image.open(io.BytesIO(contents), formats=LOGO_FORMATS) as source:
            image = ImageOps.exif_transpose(source).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError("The logo could not be read. Use a PNG, JPEG or WebP image.") from error
    image.thumbnail(MAX_LOGO_SIZE)
    image.info.clear()
    image.save(buffer := io.BytesIO(), "PNG")
    _LOGO.save(workspace, base64.b64encode(buffer.getvalue()).decode())


def delete_logo(workspace: Workspace) -> None:
    """Remove the logo of `workspace`."""
    _LOGO.save(workspace, None)
