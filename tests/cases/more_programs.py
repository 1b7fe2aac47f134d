"""More whole programs, from other fields, written with no thought for a compiler."""

import itertools
import logging
import math
import warnings
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
from numba import njit

from tests.support.case import Case

log = logging.getLogger(__name__)
CASES = []

# ---- epidemiology: an age-structured SEIR model with interventions ----

CONTACTS = {
    "home": np.array([[2.1, 1.4, 0.3], [1.1, 1.9, 0.5], [0.4, 0.9, 1.2]]),
    "school": np.array([[6.0, 0.8, 0.0], [0.5, 0.3, 0.0], [0.0, 0.0, 0.0]]),
    "work": np.array([[0.1, 0.4, 0.0], [0.3, 4.2, 0.3], [0.0, 0.4, 0.2]]),
}
POPULATION = np.array([2.2e4, 5.9e4, 1.9e4])


@dataclass
class Intervention:
    setting: str
    start: int
    end: int
    strength: float

    def active(self, day):
        return self.start <= day < self.end


@dataclass
class Disease:
    beta: float
    latent: float = 3.0
    infectious: float = 5.0
    severity: np.ndarray = field(default_factory=lambda: np.array([0.002, 0.02, 0.15]))

    @property
    def rates(self):
        return 1 / self.latent, 1 / self.infectious


MEASURES = [Intervention("school", 4, 9, 0.9), Intervention("work", 6, 30, 0.5)]


def contact_matrix(day, measures):
    scale = dict.fromkeys(CONTACTS, 1.0)
    for m in measures:
        if m.active(day):
            scale[m.setting] *= 1 - m.strength
    return sum(scale[name] * C for name, C in CONTACTS.items())


def seir_deviance(disease, admissions):
    sigma, gamma = disease.rates
    state = {"S": POPULATION - 40, "E": np.full(3, 25.0), "I": np.full(3, 15.0), "R": np.zeros(3)}
    expected = []
    for day in range(len(admissions)):
        force = disease.beta * contact_matrix(day, MEASURES) @ (state["I"] / POPULATION)
        flows = {
            ("S", "E"): state["S"] * -np.expm1(-force),
            ("E", "I"): state["E"] * sigma,
            ("I", "R"): state["I"] * gamma,
        }
        for (source, sink), amount in flows.items():
            state[source] = state[source] - amount
            state[sink] += amount
        expected.append(flows["E", "I"].dot(disease.severity))
    log.debug("attack rate %.3f", 1 - state["S"].sum() / POPULATION.sum())
    return 2 * sum(
        mu - y + (y * math.log(y / mu) if y else 0)
        for y, mu in zip(admissions, expected, strict=True)
    )


CASES.append(Case(seir_deviance, (Disease(0.09), [1, 0, 2, 1, 3, 2, 2, 4, 3, 5, 4, 4])))

# ---- chemistry: a reaction network given as text ----

GAS_CONSTANT = 8.314
MECHANISM = ["A + B -> C", "C -> A + B", "C + C -> D", "D -> B"]


class Reaction:
    def __init__(self, equation, log_a, energy):
        left, right = equation.split("->")
        self.reactants = [s.strip() for s in left.split("+")]
        self.products = [s.strip() for s in right.split("+")]
        self.log_a, self.energy = log_a, energy

    def rate(self, conc, T):
        k = math.exp(self.log_a - 1e3 * self.energy / (GAS_CONSTANT * T))
        return reduce(lambda r, s: r * conc[s], self.reactants, k)


def batch_yield(log_a, energies, T=350.0, t_end=2.0, n=25):
    reactions = [Reaction(eq, a, e) for eq, a, e in zip(MECHANISM, log_a, energies, strict=False)]
    species = sorted({s for r in reactions for s in r.reactants + r.products})

    def rhs(y):
        conc = dict(zip(species, y, strict=False))
        change = defaultdict(float)
        for r in reactions:
            w = r.rate(conc, T)
            for s in r.reactants:
                change[s] -= w
            for s in r.products:
                change[s] += w
        return np.array([change[s] for s in species])

    y = np.array([{"A": 1.0, "B": 0.8}.get(s, 0.0) for s in species])
    h = t_end / n
    for _ in range(n):
        y = y + h * rhs(y + h / 2 * rhs(y))
        if y.min() < 0:
            warnings.warn(f"negative concentration {y.min():.2e}", RuntimeWarning, stacklevel=2)
            y = np.clip(y, 0, None)
    return y[species.index("D")]


KINETICS = np.array([7.5, 8.0, 6.4, 4.0]), np.array([20.0, 26.0, 17.0, 15.0])
CASES.append(Case(batch_yield, KINETICS, (0, 1)))

# ---- astronomy: radial velocities of a star with two planets ----

Planet = namedtuple("Planet", "period t_peri ecc omega K")


def eccentric_anomaly(M, e, tol=1e-13):
    E = M + 0.85 * e * np.sign(np.sin(M))
    for n_iter in itertools.count():
        step = (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
        E -= step
        if np.all(np.abs(step) < tol):
            return E
        if n_iter > 50:
            raise RuntimeError(f"Kepler's equation did not converge for e = {e}")


def keplerian(t, period, t_peri, ecc, omega, K):
    E = eccentric_anomaly(2 * np.pi * ((t - t_peri) / period % 1), ecc)
    nu = 2 * np.arctan2(np.sqrt(1 + ecc) * np.sin(E / 2), np.sqrt(1 - ecc) * np.cos(E / 2))
    return K * (np.cos(nu + omega) + ecc * np.cos(omega))


def rv_neg_log_like(params, data):
    planets = [Planet(*row) for row in params["orbits"]]
    if any(not 0 <= p.ecc < 1 for p in planets):
        return np.inf
    total = 0
    for name, (t, rv, err) in data.items():
        model = params[f"gamma_{name}"] + sum(map(lambda p: keplerian(t, *p), planets))  # noqa: C417
        var = err**2 + params.get(f"jitter_{name}", 0) ** 2
        total += 0.5 * np.sum((rv - model) ** 2 / var + np.log(2 * np.pi * var))
    return total


ORBITS = {
    "orbits": np.array([[4.23, 0.7, 0.11, 1.0, 12.0], [17.9, 3.1, 0.42, -0.6, 5.0]]),
    "gamma_harps": 1.5,
    "gamma_hires": -2.0,
    "jitter_hires": 1.2,
}
VELOCITIES = {
    "harps": (np.array([0.3, 2.2, 5.9, 9.4]), np.array([11.0, -6.0, -3.5, 4.0]), np.full(4, 0.9)),
    "hires": (np.array([1.1, 7.7, 13.0]), np.array([2.0, 1.0, 6.5]), np.array([1.5, 1.8, 1.4])),
}
CASES.append(Case(rv_neg_log_like, (ORBITS, VELOCITIES)))

# ---- neuroscience: a conductance-based neuron, built from channel objects ----


class Gate:
    def __init__(self, half, slope, tau, power=1):
        self.half, self.slope, self.tau, self.power = half, slope, tau, power
        self.state = None

    def update(self, V, dt):
        target = 1 / (1 + math.exp((self.half - V) / self.slope))
        if self.state is None:
            self.state = target
        self.state += (target - self.state) * (1 - math.exp(-dt / self.tau))


class Channel:
    reversal = 0.0

    def __init__(self, g_max, *gates):
        self.g_max, self.gates = g_max, gates

    def conductance(self):
        return self.g_max * math.prod(g.state**g.power for g in self.gates)


class Sodium(Channel):
    reversal = 50.0

    def __init__(self, g_max):
        super().__init__(g_max, Gate(-40, 9, 0.2, power=3), Gate(-62, -7, 2.0))


class Potassium(Channel):
    reversal = -77.0

    def __init__(self, g_max):
        super().__init__(g_max, Gate(-53, 15, 3.0, power=4))


class Leak(Channel):
    reversal = -54.4


class Neuron:
    def __init__(self, channels, V=-65.0):
        self.channels, self.V = channels, V
        self.trace, self.spikes = [], []

    def step(self, t, dt, current):
        for gate in itertools.chain.from_iterable(c.gates for c in self.channels):
            gate.update(self.V, dt)
        g = [c.conductance() for c in self.channels]
        drive = current + sum(gi * c.reversal for gi, c in zip(g, self.channels, strict=True))
        before, self.V = self.V, (self.V + dt * drive) / (1 + dt * sum(g))
        if before < 0 <= self.V:
            self.spikes.append(t + dt * -before / (self.V - before))
        self.trace.append(self.V)


def spike_timing_loss(g, amplitude, wanted=2.5, dt=0.1):
    cell = Neuron([cls(gi) for cls, gi in zip((Sodium, Potassium, Leak), g, strict=True)])
    for t in np.arange(0, 6, dt):
        cell.step(t, dt, amplitude if t > 0.55 else 0)
    latency = cell.spikes[0] if cell.spikes else 6.0
    return (latency - wanted) ** 2 + 1e-3 * np.mean(cell.trace)


CASES.append(Case(spike_timing_loss, (np.array([120.0, 36.0, 0.3]), 15.0), (0, 1)))

# ---- phylogenetics: Felsenstein's pruning on a tree of nodes ----

BASES = "ACGT"
ALIGNMENT = {"human": "ACGTTA-C", "chimp": "ACGTCAGC", "gorilla": "ACATCAGC", "orang": "GCATCTGN"}


class Node:
    def __init__(self, name, *children):
        self.name, self.children = name, list(children)

    @property
    def is_leaf(self):
        return not self.children


TREE = Node("root", Node("hcg", Node("hc", Node("human"), Node("chimp")), Node("gorilla")))
TREE.children.append(Node("orang"))


def kimura(t, kappa):
    b = 1 / (kappa + 2)
    e1, e2 = np.exp(-4 * b * t), np.exp(-2 * (kappa + 1) * b * t)
    P = np.full((4, 4), 0.25 - 0.25 * e1)
    for i, j in [(0, 2), (1, 3)]:
        P[i, j] = P[j, i] = 0.25 + 0.25 * e1 - 0.5 * e2
    np.fill_diagonal(P, 0.25 + 0.25 * e1 + 0.5 * e2)
    return P


def partials(node, lengths, transition):
    if node.is_leaf:
        rows = [[float(c == b or c not in BASES) for b in BASES] for c in ALIGNMENT[node.name]]
        return np.array(rows)
    result = 1.0
    for child in node.children:
        result = result * (partials(child, lengths, transition) @ transition(lengths[child.name]).T)
    return result


def tree_log_likelihood(lengths, kappa):
    site_likelihoods = partials(TREE, lengths, partial(kimura, kappa=kappa)).mean(axis=1)
    return np.log(site_likelihoods).sum()


BRANCHES = {"human": 0.1, "chimp": 0.08, "hc": 0.05, "gorilla": 0.12, "hcg": 0.1, "orang": 0.3}
CASES.append(Case(tree_log_likelihood, (BRANCHES, 2.5), (0, 1)))

# ---- structures: the weight and stresses of a plane truss ----

JOINTS = {"A": (0, 0), "B": (2, 0), "C": (4, 0), "D": (1, 1.5), "E": (3, 1.5)}
BARS = ["AB", "BC", "AD", "DB", "BE", "EC", "DE"]
SUPPORTS = {"A": "xy", "C": "y"}
LOADS = {"B": (0, -40.0), "D": (10.0, 0)}


@dataclass(frozen=True)
class Bar:
    start: np.ndarray
    end: np.ndarray
    area: float
    dofs: list
    modulus: float = 2e4

    @property
    def length(self):
        return np.hypot(*(self.end - self.start))

    @property
    def direction(self):
        c, s = (self.end - self.start) / self.length
        return np.array([-c, -s, c, s])

    def stiffness(self):
        return self.modulus * self.area / self.length * np.outer(self.direction, self.direction)

    def stress(self, u):
        return self.modulus / self.length * self.direction @ u[self.dofs]


def truss_cost(areas, height, allowable=18.0):
    xy = {name: np.array([x, height if y else 0.0]) for name, (x, y) in JOINTS.items()}
    dof = {name: [2 * i, 2 * i + 1] for i, name in enumerate(JOINTS)}
    bars = [Bar(xy[a], xy[b], areas[k], dof[a] + dof[b]) for k, (a, b) in enumerate(BARS)]
    n = 2 * len(xy)
    K, f = np.zeros((n, n)), np.zeros(n)
    for bar in bars:
        K[np.ix_(bar.dofs, bar.dofs)] += bar.stiffness()
    for name, load in LOADS.items():
        f[dof[name]] = load
    held = [dof[name]["xy".index(axis)] for name, axes in SUPPORTS.items() for axis in axes]
    free = [i for i in range(n) if i not in held]
    u = np.zeros(n)
    u[free] = np.linalg.solve(K[np.ix_(free, free)], f[free])
    worst = sorted((abs(bar.stress(u)) for bar in bars), reverse=True)[:3]
    return sum(b.area * b.length for b in bars) + sum(max(0, s - allowable) ** 2 for s in worst)


CASES.append(Case(truss_cost, (np.array([1.0, 0.9, 1.3, 1.1, 1.2, 1.4, 1.6]), 1.4), (0, 1)))

# ---- electronics: the operating point of a diode circuit, by nodal analysis ----


class Component:
    def __init__(self, a, b, **values):
        self.nodes = a, b
        for name, value in values.items():
            setattr(self, name, value)

    def stamp(self, J, residual, v):
        a, b = self.nodes
        current, slope = self.current(v[a] - v[b])
        for node, sign in ((a, +1), (b, -1)):
            residual[node] += sign * current
            J[node, a] += sign * slope
            J[node, b] -= sign * slope


class Resistor(Component):
    def current(self, drop):
        return drop / self.ohms, 1 / self.ohms


class Diode(Component):
    THERMAL = 0.02585

    def current(self, drop):
        try:
            growth = math.exp(drop / (self.ideality * self.THERMAL))
        except OverflowError:
            growth = 1e300
        return self.leak * (growth - 1), self.leak * growth / (self.ideality * self.THERMAL)


class Source(Component):
    def current(self, drop):
        return -self.amps, 0


def operating_point(parts, max_iter=100):
    size = 1 + max(max(p.nodes) for p in parts)
    v = np.zeros(size)
    for it in range(max_iter):
        J, residual = np.zeros((size, size)), np.zeros(size)
        for part in parts:
            part.stamp(J, residual, v)
        dv = np.linalg.solve(J[1:, 1:], -residual[1:])
        v[1:] += dv * min(1, 0.2 / max(abs(dv).max(), 1e-30))
        if np.linalg.norm(dv) < 1e-13:
            log.info("converged after %d iterations", it + 1)
            break
    else:
        raise RuntimeError("no operating point")
    return v


def clamp_output(r1, r2, ideality):
    circuit = [
        Source(1, 0, amps=2e-3),
        Resistor(1, 0, ohms=r1),
        Resistor(1, 2, ohms=r2),
        Diode(2, 0, leak=1e-12, ideality=ideality),
    ]
    *_, out = operating_point(circuit)
    return out


CASES.append(Case(clamp_output, (1000.0, 470.0, 1.3), (0, 1, 2)))

# ---- seismology: first arrivals over a layered earth ----


@njit
def head_wave(offset, speeds, thicknesses, n):
    delay, reach = 0.0, 0.0
    for v, h in zip(speeds[:n], thicknesses[:n]):  # noqa: B905
        angle = math.asin(v / speeds[n])
        delay += 2 * h * math.cos(angle) / v
        reach += 2 * h * math.tan(angle)
    return offset / speeds[n] + delay if offset >= reach else np.inf


def refraction_misfit(model, picks, smoothing=0.01):
    speeds, depths = np.split(model, [(len(model) + 1) // 2])
    thicknesses = np.diff(depths, prepend=0)
    residuals = []
    for pick in picks:
        if pick.get("quality", "good") == "bad":
            continue
        candidates = [(pick["offset"] / speeds[0], 0)]
        for n in range(1, len(speeds)):
            if speeds[n] > max(speeds[:n]):
                candidates.append((head_wave(pick["offset"], speeds, thicknesses, n), n))
        time, layer = min(candidates)
        residuals += [(time - pick["time"]) / (0.02 * (1 + layer))]
    roughness = sum((b - a) ** 2 for a, b in itertools.pairwise(speeds))
    return np.mean(np.square(residuals)) + smoothing * roughness


PICKS = [
    {"offset": 2.0, "time": 1.05},
    {"offset": 9.0, "time": 3.4, "quality": "fair"},
    {"offset": 14.0, "time": 0.1, "quality": "bad"},
    {"offset": 40.0, "time": 9.1},
]
CASES.append(Case(refraction_misfit, (np.array([2.0, 3.6, 5.9, 1.1, 4.0]), PICKS)))

# ---- climate: a zonal energy-balance model, spun up and then forced ----


@dataclass(frozen=True)
class Climate:
    diffusivity: float = 0.55
    A: float = 210.0
    B: float = 2.0
    forcing: float = 0.0
    albedo: tuple = (0.3, 0.62)


class EnergyBalance:
    def __init__(self, config, bands=8):
        self.config = config
        self.edges = np.linspace(0, 1, bands + 1)
        self.x = (self.edges[1:] + self.edges[:-1]) / 2
        self.T = 28 - 40 * self.x**2
        self.diagnostics = {}
        self.processes = {"sun": self.absorbed, "space": self.emitted, "wind": self.transport}

    def absorbed(self):
        water, ice = self.config.albedo
        frozen = 0.5 * (1 - np.tanh((self.T + 10) / 4))
        self.diagnostics["ice"] = frozen.mean()
        return 342 * (1 - 0.241 * (3 * self.x**2 - 1)) * (1 - water - (ice - water) * frozen)

    def emitted(self):
        return self.config.forcing - self.config.A - self.config.B * self.T

    def transport(self):
        dx = self.x[1] - self.x[0]
        flux = np.r_[0, np.diff(self.T) / dx, 0] * (1 - self.edges**2)
        return self.config.diffusivity * np.diff(flux) / dx

    def integrate(self, steps, dt=0.01):
        for _ in range(steps):
            tendencies = {name: process() for name, process in self.processes.items()}
            self.T += dt * sum(tendencies.values())
        return self

    def __float__(self):
        return float(self.T.mean())


def warming(config, doublings=1):
    model = EnergyBalance(config).integrate(30)
    before, ice = float(model), model.diagnostics["ice"]
    model.config = replace(config, forcing=config.forcing + 3.7 * doublings)
    model.integrate(20)
    return {"warming": float(model) - before, "melt": ice - model.diagnostics["ice"]}


CASES.append(Case(warming, (Climate(forcing=0.5),)))

# ---- sport: Dixon and Coles's model of football scores ----

Match = namedtuple("Match", ["home", "away", "score", "days_ago"])
RESULTS = [
    Match("Ayr", "Bury", (2, 1), 40),
    Match("Bury", "Cork", (0, 0), 33),
    Match("Cork", "Ayr", (1, 1), 26),
    Match("Bury", "Ayr", (0, 1), 19),
    Match("Ayr", "Cork", (4, 0), 12),
    Match("Cork", "Bury", (1, 0), 5),
]


def poisson_log_pmf(k, rate):
    return k * np.log(rate) - rate - math.lgamma(k + 1)


def low_score_correction(score, lam, mu, rho):
    table = {(0, 0): 1 - lam * mu * rho, (0, 1): 1 + lam * rho, (1, 0): 1 + mu * rho}
    table[1, 1] = 1 - rho
    return table.get(score, 1)


def dixon_coles(theta, matches, xi=0.01):
    teams = sorted(set(m.home for m in matches) | set(m.away for m in matches))  # noqa: C401
    n = len(teams)
    attack = dict(zip(teams, theta[:n] - theta[:n].mean(), strict=False))
    defence = {team: theta[n + i] for i, team in enumerate(teams)}
    home_edge, rho = theta[-2:]

    def log_like(home, away, score, days_ago):
        lam = np.exp(attack[home] + defence[away] + home_edge)
        mu = np.exp(attack[away] + defence[home])
        ll = sum(poisson_log_pmf(*pair) for pair in zip(score, (lam, mu), strict=False))
        return math.exp(-xi * days_ago) * (ll + np.log(low_score_correction(score, lam, mu, rho)))

    return -math.fsum(log_like(**m._asdict()) for m in matches)


RATINGS = np.array([0.3, -0.2, 0.1, -0.1, 0.2, 0.05, 0.25, -0.08])
CASES.append(Case(dixon_coles, (RATINGS, RESULTS)))
