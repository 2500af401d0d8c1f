"""Reads an accounting report in which a heading row in the first column names the group of the rows below it."""

from dataclasses import replace

from core.ingest.readers.table import Table

GROUP_ROW_REASON = "A heading or total of a group of rows"
MIN_COLUMN_COUNT = 4
MAX_HEADING_CELL_COUNT = 1
"""The number of other cells that a heading row can fill. A sale needs a date and an amount."""


def fill_group_headings(table: Table) -> Table:
    """Return `table` with each group's heading copied to its rows, or unchanged if it is not a grouped report."""
    if table.is_join_result or table.sql_types or not _is_grouped_report(table):
        return table
    sample, heading = [], ""
    for row in table.sample:
        if not row[0]:
            sample.append([heading, *row[1:]])
        elif _is_heading(row):
            heading = row[0]
    cell_count = " + ".join(
        f"(coalesce(trim({table.get_column_name(header)}), '') <> '')::INT" for header in table.headers[1:]
    )
    scan_sql = f"""(
        SELECT * EXCLUDE (line_index, cell_count) REPLACE (
            CASE WHEN is_group_row OR cell_count = 0 THEN c0 ELSE
                last_value(CASE WHEN is_group_row AND cell_count <= {MAX_HEADING_CELL_COUNT} THEN c0 END IGNORE NULLS)
                OVER (ORDER BY line_index)
            END AS c0
        ) FROM (
            SELECT *, row_number() OVER () AS line_index, coalesce(trim(c0), '') <> '' AS is_group_row,
                   {cell_count} AS cell_count
            FROM {table.scan_sql}
        ) ORDER BY line_index
    )"""
    rejection_rules = (*table.rejection_rules, ("is_group_row", GROUP_ROW_REASON))
    return replace(table, sample=sample, scan_sql=scan_sql, rejection_rules=rejection_rules)


def _is_heading(row: list[str]) -> bool:
    return bool(row[0]) and sum(map(bool, row[1:])) <= MAX_HEADING_CELL_COUNT


def _is_grouped_report(table: Table) -> bool:
    """Return whether the sample starts with a heading, and its first column has only headings and totals."""
    labeled_rows = [row for row in table.sample if row[0]]
    return (
        len(table.headers) >= MIN_COLUMN_COUNT
        and 0 < len(labeled_rows) < len(table.sample)
        # A row of units can precede the first heading.
        and any(map(_is_heading, table.sample[:2]))
        and all(_is_heading(row) or row[0].casefold().startswith("total") for row in labeled_rows)
    )
