from ..models.boxqp import BoxQP
from ..models.margin import MarginProblem


def Box(problem: MarginProblem) -> BoxQP:
    vars(problem.qp)["problem"] = problem
    return problem.qp
