"""Which of the user's columns plays each of our roles, and what is still in doubt."""

from collections.abc import Mapping

import pandas as pd
import yaml

from abm.io.tables import Table, as_text
from abm.runtime.errors import InputError, suggest
from calibration.data.spec import LOGS
from calibration.data.spellings import FOUND_BY_VALUES, NUMBERS, ROLES, candidates

_SEVERAL_HEADERS = ("customer", "product", "store", "market", "round", "status")


def setting(**roles: str | list[str] | None) -> str:
    """How a job states columns, for a message."""
    return (
        f"`columns: {yaml.safe_dump(roles, default_flow_style=True, allow_unicode=True, width=999).strip()}`"
    )


class Columns:
    """A table, read by role. Headers give the first guesses, and checks of the values then amend them."""

    def __init__(self, table: Table, kind: str, given: Mapping[str, list[str]], strict: bool = True) -> None:
        self.table, self.kind = table, kind
        self.doubts: list[str] = []
        """Questions that stop the import until the job answers them."""
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.doubted: set[str] = set()
        self.passed_over: dict[str, list[str]] = {}
        """By role, the columns whose values belie their headers."""
        roles = ROLES[kind].split()
        self.found: dict[str, list[str]] = {}
        for role, headers in given.items():
            if headers and all(map(table.find, headers)) and (role in roles or kind in LOGS):
                self.found[role] = [table.require(header) for header in headers]
                if len(headers) > 1 and role not in _SEVERAL_HEADERS:
                    raise InputError(f"data.columns.{role}: give one header. Only ids can be joined.")
        self.extras = [role for role in self.found if role not in roles]
        self.stated = set(self.found) | {role for role in given if not given[role] and kind in LOGS}
        """The roles that the job names a column for, or tells us to ignore."""
        self.ties: dict[str, list[str]] = {}
        """By role, two columns whose headers fit equally well."""
        self.checked = False
        """Whether the guesses have been tested against the values."""
        for role in roles:
            self._guess(role)
        if "date" in roles and not ({"date", "order"} & self.found.keys() or self.ties or "date" in given):
            dated = [column for column in self.others if "date" in column.split("_")]
            self.found |= {"date": dated} if len(dated) == 1 and kind != "choices" else {}
        if strict:
            self.raise_doubts()

    def _guess(self, role: str) -> None:
        rival = {"date": "order" in self.stated and "order" in self, "order": "date" in self}
        if role in self.stated or role in FOUND_BY_VALUES or rival.get(role):
            return
        taken = {column for name, found in self.found.items() if name not in self.extras for column in found}
        taken.update(self.passed_over.get(role, []))
        free = [(column, header) for column, header in self.table.headers.items() if column not in taken]
        for rank, equals in enumerate(candidates(free, self.kind, role)):
            # Under our own name, a column is kept so that its bad cells are reported.
            usable = [c for c in equals if (c == role and not rank) or self._could_be(role, c)]
            if usable:
                self.found[role] = usable[:1]
                self.ties |= {role: usable[:2]} if len(usable) > 1 else {}
                return

    def _could_be(self, role: str, column: str) -> bool:
        """An empty column is nothing, and one without a digit is no amount."""
        if self.table.rows.empty or not self.table.may_hold_text(column):
            return True
        return bool(self.table.matches(column, "(?s).*[0-9].*" if role in NUMBERS else "(?s).+").any())

    def drop(self, role: str) -> None:
        """Give up a guess that the values contradict."""
        self.passed_over.setdefault(role, []).extend(self.found.pop(role))
        self.ties.pop(role, None)

    def pass_over(self, role: str) -> bool:
        """As `drop`, and take the next guess. True if the headers offer one."""
        self.drop(role)
        self._guess(role)
        return role in self

    def assign(self, role: str, columns: list[str], why: str) -> None:
        """Give a role to columns on the evidence of their values. They leave any role that they had."""
        for other in [name for name, found in self.found.items() if found == columns and name != role]:
            self.drop(other)
        self.found[role] = columns
        self.ties.pop(role, None)
        self.notes.append(f"{self.quoted(role)} is read as `{role}`: {why}.")

    def ask(self, roles: list[str], problem: str, advice: str) -> None:
        """Stop over a guess. If the job itself names these columns, its word holds, with a warning."""
        if self.stated.issuperset(roles):
            self.warnings.append(f"Check the job's `columns`: {problem}.")
        else:
            self.doubted.update(set(roles) - self.stated)
            self.doubts.append(f"{self.table.label}: {problem}. {advice}.")

    def raise_doubts(self) -> None:
        for role, (first, second) in self.ties.items():
            problem = f"both '{self.header(first)}' and '{self.header(second)}' could be the {role}"
            self.ask([role], problem, f"Choose one, as in {setting(**{role: first})}")
        self.ties = {}
        if self.doubts:
            raise InputError("\n".join(self.doubts))

    def __contains__(self, role: str) -> bool:
        return role in self.found

    def __getitem__(self, role: str) -> str:
        return self.require(role)

    def require(self, role: str) -> str:
        """The column of a role that the table cannot do without."""
        if role not in self.found:
            raise InputError(
                f"{self.table.label}: no column was recognised as the {role}. Name it, as in "
                f"`columns: {{{role}: YOUR_HEADER}}`. {suggest(role, self.table.headers.values())}"
            )
        return self.found[role][0]

    @property
    def matched(self) -> dict[str, str]:
        """The header, as written, of each role."""
        return {role: " + ".join(map(self.header, found)) for role, found in self.found.items()}

    def header(self, column: str) -> str:
        return self.table.headers[column]

    def quoted(self, role: str) -> str:
        """A role's header, for a message."""
        return f"'{self.matched[role]}'"

    @property
    def others(self) -> list[str]:
        """The columns that play no role."""
        return [c for c in self.table.headers if not any(c in found for found in self.found.values())]

    def ids(self, role: str) -> pd.Series:
        """An id, as a categorical. Several columns are joined with hyphens."""
        ids = self.table.ids(self[role])
        for column in self.found[role][1:]:
            ids = (as_text(ids) + "-" + as_text(self.table.ids(column))).astype("category")
        return ids

    def filled_ids(self, role: str) -> pd.Series:
        """As `ids`, where a blank is an error."""
        ids = self.ids(role)
        self.table.reject(ids.isna(), self[role], "is blank. Fill it in or remove the row")
        return ids

    def numbers(self, role: str, default: float = float("nan"), flags: bool = False) -> pd.Series:
        """A number per row: `default` where the cell or the whole column is missing."""
        if role not in self:
            return pd.Series(default, self.table.rows, float)
        return self.table.numbers(self[role], flags).fillna(default)
