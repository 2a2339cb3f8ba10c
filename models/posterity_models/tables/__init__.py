"""From a user's file or data frame to checked arrays on a calendar."""

from posterity_models.tables.calendar import Calendar
from posterity_models.tables.files import read_members, read_table
from posterity_models.tables.long import select, select_members
from posterity_models.tables.panel import Panel, Series, read_panel
from posterity_models.tables.schema import Key, Rows, Schema, Traits
from posterity_models.tables.writing import write_table

__all__ = [
    "Calendar",
    "Key",
    "Panel",
    "Rows",
    "Schema",
    "Series",
    "Traits",
    "read_members",
    "read_panel",
    "read_table",
    "select",
    "select_members",
    "write_table",
]
