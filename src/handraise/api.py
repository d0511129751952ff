"""The public names. Import them from `handraise`."""

from handraise.advice.catalogue import Catalogue
from handraise.advice.types import Advice, Method, Wish
from handraise.errors import (
    HandraiseError,
    InputError,
    QuestionError,
    RejectedError,
    TooLongError,
    UnavailableError,
    WaitingError,
)
from handraise.evaluation.evaluation import Evaluation
from handraise.inbox.approved import ApprovedAnswer
from handraise.inbox.experts.base import Expert
from handraise.inbox.gaps import Gap
from handraise.inbox.ticket import Ticket
from handraise.kinds.base import Kind
from handraise.learning.weights import Recipe
from handraise.models.base import Model, Reply, Request
from handraise.policy.base import Plan, Policy
from handraise.policy.state import Draft, Move, State
from handraise.questions.types import Columns, Passage, Question, Result
from handraise.run.files.forecast import Forecast
from handraise.run.progress import Progress
from handraise.run.results import Results, Summary
from handraise.team.service import Service
from handraise.team.team import Team

__all__ = [
    "Advice",
    "ApprovedAnswer",
    "Catalogue",
    "Columns",
    "Draft",
    "Evaluation",
    "Expert",
    "Forecast",
    "Gap",
    "HandraiseError",
    "InputError",
    "Kind",
    "Method",
    "Model",
    "Move",
    "Passage",
    "Plan",
    "Policy",
    "Progress",
    "Question",
    "QuestionError",
    "Recipe",
    "RejectedError",
    "Reply",
    "Request",
    "Result",
    "Results",
    "Service",
    "State",
    "Summary",
    "Team",
    "Ticket",
    "TooLongError",
    "UnavailableError",
    "WaitingError",
    "Wish",
]
