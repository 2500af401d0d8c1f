"""The saved sources and destinations of a refresh."""

from pathlib import Path

from pydantic import BaseModel, JsonValue


class Source(BaseModel):
    """A directory whose new files are imported."""

    path: Path
    kind: str | None = None
    """The table kind of every file, or None to infer each file's kind."""
    encoding: str | None = None

    def describe_contents(self) -> str:
        return self.kind or "any kind of file"


class Destination(BaseModel):
    """A file that each refresh rewrites with an exported table."""

    path: Path
    table: str
    parameters: dict[str, JsonValue] = {}
    """The table's parameters that differ from their defaults."""
    audience: str | None = None

    def describe_contents(self) -> str:
        """Return a text such as 'customer-properties, format: klaviyo, changed only'."""
        values = self.parameters | ({"audience": self.audience} if self.audience else {})
        options = (name.replace("_", " ") + ("" if value is True else f": {value}") for name, value in values.items())
        return ", ".join([self.table, *options])


class RefreshConfig(BaseModel):
    sources: list[Source] = []
    destinations: list[Destination] = []
    output_paths: set[Path] = set()
    """The path of every current or removed destination. These files are never imported."""

    @property
    def is_empty(self) -> bool:
        return not (self.sources or self.destinations)
