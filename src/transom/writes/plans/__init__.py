"""Plans: a script's writes are held and shown, and later those are made and no others."""

from transom.writes.plans.records import Plan, PlanStore
from transom.writes.plans.service import Plans

__all__ = ["Plan", "PlanStore", "Plans"]
