"""Lists the photos and manifest tables in files, directories and ZIP archives."""

import re
import uuid
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from core.errors import UserError
from core.ingest.readers.files import MIN_EXTRACTION_LIMIT_BYTES

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".gif", ".bmp", ".tif", ".tiff", ".avif"}
)
"""Includes formats that cannot be decoded, so that those files are reported with a reason instead of ignored."""
MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".xls"})
IMAGE_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyp", re.DOTALL)
"""The first bytes of a JPEG, PNG, WebP or HEIC file."""
MAX_PHOTO_COUNT = 100_000
MAX_FILE_BYTES = 100_000_000
MAX_COMPRESSION_RATIO = 20
FILE_TOO_LARGE_REASON = f"Larger than {MAX_FILE_BYTES // 10**6} MB"
EXTRACTION_FAILED_REASON = "It cannot be unpacked: the archive is damaged, or has a password"


class UnreadableFileError(Exception):
    """A file exceeds `MAX_FILE_BYTES` or cannot be extracted from its archive."""


@dataclass(frozen=True)
class SourceFile:
    """A file on disk or in an archive, read on demand."""

    name: str
    """The path relative to its directory or archive, with forward slashes."""
    container_index: int
    """The 1-based index of its directory or archive among the inputs; 0 for a file that was passed directly."""
    size: int
    load_bytes: Callable[[], bytes]

    def read_bytes(self) -> bytes:
        """Return the contents, or raise `UnreadableFileError`."""
        if self.size > MAX_FILE_BYTES:
            raise UnreadableFileError(FILE_TOO_LARGE_REASON)
        try:
            return self.load_bytes()
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UnreadableFileError(EXTRACTION_FAILED_REASON) from error

    def copy_to(self, directory: Path) -> Path:
        """Write the contents to a new file in `directory` and return its path."""
        path = directory / uuid.uuid4().hex
        try:
            path.write_bytes(self.read_bytes())
        except UnreadableFileError as error:
            raise UserError(f"{self.name} cannot be read. {error}.") from error
        return path


@dataclass
class PhotoFileListing:
    photos: list[SourceFile] = field(default_factory=list)
    manifests: list[SourceFile] = field(default_factory=list)
    ignored_names: list[str] = field(default_factory=list)

    def add_file(self, source: SourceFile, has_image_signature: bool = False) -> None:
        """Classify `source` by its suffix, or as a photo if it `has_image_signature`. Hidden files are skipped."""
        path = PurePosixPath(source.name)
        if any(part.startswith((".", "__MACOSX")) and part not in (".", "..") for part in path.parts):
            return
        if path.suffix.lower() in MANIFEST_SUFFIXES:
            self.manifests.append(source)
        elif has_image_signature or path.suffix.lower() in IMAGE_SUFFIXES:
            self.photos.append(source)
        else:
            self.ignored_names.append(source.name)
        if len(self.photos) > MAX_PHOTO_COUNT:
            raise UserError(f"That is over {MAX_PHOTO_COUNT:,} photos, the limit for one import. Add them in parts.")


def list_photo_files(files: Sequence[tuple[str, Path]], exit_stack: ExitStack) -> PhotoFileListing:
    """List the contents of `files`, which are (display name, path) pairs. `exit_stack` closes the archives."""
    listing = PhotoFileListing()
    for container_index, (name, path) in enumerate(files, start=1):
        if path.is_dir():
            for file in sorted(file for file in path.rglob("*") if file.is_file()):
                relative_path = file.relative_to(path).as_posix()
                listing.add_file(SourceFile(relative_path, container_index, file.stat().st_size, file.read_bytes))
        elif not path.is_file():
            raise UserError(f"There is no file or directory {path}.")
        elif PurePosixPath(name).suffix.lower() == ".zip":
            archive = exit_stack.enter_context(_open_archive(name, path))
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if not member.is_dir():
                    relative_path = member.filename.replace("\\", "/")
                    load_bytes = partial(_read_member, archive, member)
                    listing.add_file(SourceFile(relative_path, container_index, member.file_size, load_bytes))
        else:
            with path.open("rb") as stream:
                has_image_signature = bool(IMAGE_SIGNATURE.match(stream.read(12)))
            listing.add_file(SourceFile(name, 0, path.stat().st_size, path.read_bytes), has_image_signature)
    return listing


def _open_archive(name: str, path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise UserError(f"{name} is damaged, or is not a ZIP. Make it again.") from error
    extraction_limit = max(MAX_COMPRESSION_RATIO * path.stat().st_size, MIN_EXTRACTION_LIMIT_BYTES)
    if sum(member.file_size for member in archive.infolist()) > extraction_limit:
        archive.close()
        raise UserError(
            f"{name} unpacks to over {MAX_COMPRESSION_RATIO} times its size, which photos do not. Unpack it yourself."
        )
    return archive


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as stream:
        return stream.read(member.file_size)
