"""Money is reserved before a model call and settled after it."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from podium.contracts.errors import PodiumError, TemporaryError
from podium.store.schema import Text, Time, column, new_id, now, table

DOLLAR = 10**9  # amounts are whole billionths, so that sums are exact
FEWEST_USEFUL_TOKENS = 2048

budgets = table(
    "run_budgets",
    column("run_id", Text, primary_key=True),
    column("cap", sa.BigInteger),
)

model_calls = table(
    "model_calls",
    column("id", Text, primary_key=True),
    column("run_id", Text, sa.ForeignKey(budgets.c.run_id), index=True),
    column("step", Text),
    column("model", Text),
    column("reserved", sa.BigInteger, nullable=True),  # null once settled
    column("cost", sa.BigInteger),
    column("usage", sa.JSON, nullable=True),  # null where the cost is an estimate
    column("started_at", Time),
)


class OverBudget(PodiumError):
    pass


@dataclass(frozen=True)
class Quote:
    """The most that a call can cost."""

    model: str
    input_cost: int
    output_token_cost: int
    output_tokens: int

    def cost(self, output_tokens: int) -> int:
        return self.input_cost + self.output_token_cost * min(output_tokens, self.output_tokens)


@dataclass(frozen=True)
class Reservation:
    id: str
    output_tokens: int


def open_budget(tx: sa.Connection, workspace: str, run_id: str, cap_usd: float) -> None:
    tx.execute(budgets.insert(), {"workspace_id": workspace, "run_id": run_id, "cap": round(cap_usd * DOLLAR)})


def reserve(tx: sa.Connection, run_id: str, step: str, quote: Quote, assumed_tokens: int) -> Reservation:
    """Lowers the output limit to fit. Until it is settled, the call counts as having written `assumed_tokens`."""
    budget = tx.execute(budgets.select().filter_by(run_id=run_id).with_for_update()).one()
    calls = model_calls.c
    sums = sa.select(sa.func.sum(calls.cost).filter(calls.reserved.is_(None)), sa.func.sum(calls.reserved))
    spent, in_flight = (int(amount or 0) for amount in tx.execute(sums.where(calls.run_id == run_id)).one())
    left = budget.cap - spent
    if quote.cost(FEWEST_USEFUL_TOKENS) > left:
        raise OverBudget(
            f"the run reached its cap of ${budget.cap / DOLLAR:.2f}: ${spent / DOLLAR:.2f} is spent, and the next model"
            f" call could cost ${quote.cost(FEWEST_USEFUL_TOKENS) / DOLLAR:.2f}."
            " Raise it with `policy.run_budget`, or --max-cost for `podium fix`"
        )
    # A limit is lowered for lack of money, never for the sake of a reservation that will mostly come back.
    tokens = min(quote.output_tokens, (left - quote.input_cost) // quote.output_token_cost)
    available = (left - in_flight - quote.input_cost) // quote.output_token_cost
    if available < min(tokens, 8 * FEWEST_USEFUL_TOKENS):
        raise TemporaryError("other calls in flight hold the rest of the run's budget")
    reservation = Reservation(new_id("call"), min(tokens, available))
    row = {"workspace_id": budget.workspace_id, "run_id": run_id, "step": step, "model": quote.model}
    amounts = {
        "reserved": quote.cost(reservation.output_tokens),
        "cost": quote.cost(min(assumed_tokens, reservation.output_tokens)),
    }
    tx.execute(model_calls.insert(), row | amounts | {"id": reservation.id, "started_at": now()})
    return reservation


def raise_estimate(tx: sa.Connection, call_id: str, cost: int) -> None:
    tx.execute(model_calls.update().filter_by(id=call_id).where(model_calls.c.reserved.is_not(None)).values(cost=cost))


def settle(tx: sa.Connection, call_id: str, cost: int, usage: dict[str, int] | None) -> None:
    values = {"reserved": None, "cost": cost, "usage": usage or sa.null()}
    tx.execute(model_calls.update().filter_by(id=call_id).where(model_calls.c.reserved.is_not(None)).values(values))


def settle_abandoned(tx: sa.Connection, run_id: str, step: str | None = None) -> None:
    """Calls that a crash or a kill left open keep their last estimate."""
    update = model_calls.update().filter_by(run_id=run_id).values(reserved=None)
    tx.execute(update.filter_by(step=step) if step else update)


def spending(db: sa.Connection, run_ids: Sequence[str]) -> dict[str, tuple[float, float]]:
    calls = model_calls.c
    spent = sa.select(sa.func.sum(calls.cost)).where(calls.run_id == budgets.c.run_id, calls.reserved.is_(None))
    rows = db.execute(
        sa.select(budgets.c.run_id, spent.scalar_subquery(), budgets.c.cap).where(budgets.c.run_id.in_(run_ids))
    )
    return {run_id: (int(cost or 0) / DOLLAR, cap / DOLLAR) for run_id, cost, cap in rows}
