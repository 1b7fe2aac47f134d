"""Design problems and scalarisations of multi-objective optimisation."""

import numpy as np
from pymoo.decomposition.asf import ASF
from pymoo.decomposition.pbi import PBI
from pymoo.problems import get_problem

from survey import Case

random = np.random.default_rng(4)
OBJECTIVES = random.uniform(0.2, 2.0, (4, 2))


def evaluation(name, **options):
    """A population of two, inside the problem's bounds."""
    problem = get_problem(name, **options)
    population = problem.xl + random.uniform(0.2, 0.8, (2, problem.n_var)) * (
        problem.xu - problem.xl
    )
    return Case(lambda x: problem.evaluate(x), population)


CASES = {
    "ackley": evaluation("ackley", n_var=4),
    "rosenbrock": evaluation("rosenbrock", n_var=4),
    "zdt1": evaluation("zdt1", n_var=5),
    "dtlz2": evaluation("dtlz2", n_var=6, n_obj=3),
    "welded_beam": evaluation("welded_beam"),
    "pressure_vessel": evaluation("pressure_vessel"),
    "ASF": Case(lambda f, weights: ASF().do(f, weights), OBJECTIVES, np.array([0.3, 0.7])),
    "PBI": Case(lambda f, weights: PBI(theta=5.0).do(f, weights), OBJECTIVES, np.array([0.3, 0.7])),
}
