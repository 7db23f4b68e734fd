"""Check a cvxmargin certificate: ``python certificate.py FILE``.

This file needs only Python's standard library, and shares no code with the program that wrote the certificate.
All arithmetic is exact. The exit status is 0 if the proof holds, 1 if a condition fails, and 2 for a malformed file.

Each model is one function in the table `_MODELS`. It reads the problem and the answer from the file, and gives the
conditions that prove the answer. A quadratic programme builds a `_QP`, and leaves the rest to `_optimal`.
"""

import hashlib
import json
import math
import operator
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from types import SimpleNamespace
from typing import Any, NamedTuple, get_args

BYTES = 1_200_000_000
DIGITS = 200_000  # in one integer, whether it is written or is a common denominator or a kernel value
ENTRIES = 1_000_000
KERNEL_SAMPLES = 1_000
PROVED_MATRIX_SAMPLES = 200
DEGREE = 100
COUPLED_UNKNOWNS = 500  # in the off-diagonal entries of P

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+|/0*[1-9][0-9]*)?")  # no exponent: 1e999999999 would fill the memory
_REMEDY = "give a file written by cvxmargin solve --exact --save"
_IRRATIONAL = "no answer in fractions, so no certificate; cvxmargin.bounds proves bounds on its optimum"
_Scaled = tuple[list[int], int]  # a vector, as integers over one denominator
_Row = dict[int, Fraction]  # the nonzero entries, by column
_Condition = tuple[str, str, bool | list[bool]]  # its name, its formula, and whether it holds: once, or at each place


class _Claim(NamedTuple):
    summary: str
    conditions: Iterable[_Condition]
    conclusion: str
    place: Callable[[str, int], str]  # names a position in a condition


class _QP(NamedTuple):
    """Minimise x.Px / 2 + q.x + r subject to A_i.x = b_i where equal[i], and A_i.x <= b_i elsewhere."""

    P: list[_Row]
    q: list[Fraction]
    r: Fraction
    A: list[_Row]
    b: list[Fraction]
    equal: list[bool]


class Malformed(Exception):
    """The file is not a certificate, or is past a limit."""


def verify(path: str) -> tuple[int, str]:
    """The exit status for the certificate at `path`, and the verdict in words."""
    try:
        claim = _claim(_parse(path))
        failures = [
            f"{name} ({formula}) fails{_place(claim, name, holds)}"
            for name, formula, holds in claim.conditions
            if not (all(holds) if isinstance(holds, list) else holds)
        ]
    except Malformed as error:
        return 2, f"error: {error}"
    if failures:
        return 1, "\n".join([f"Not proved: {claim.summary}.", *failures])
    return 0, f"Proved: {claim.summary}.\nEvery condition holds exactly. {claim.conclusion}"


def _claim(file: Any) -> _Claim:
    _require(type(file) is dict and file.get("format") == "cvxmargin-solution", f"this is no solution file; {_REMEDY}")
    _require(_is(file.get("version"), int) and file["version"] > 0, "version must be a whole number, such as 1")
    _require(file["version"] <= 2, "the file's format is newer than version 2; upgrade cvxmargin or this checker")
    _require(file.get("model") != "softmax", f"softmax has {_IRRATIONAL}")
    _require(_is(file.get("model"), str) and file["model"] in _MODELS, f"model must be one of: {', '.join(_MODELS)}")
    version, read = _MODELS[file["model"]]
    _require(file["version"] == version, f"version must be {version} for this model")
    return read(file)


# Proofs about any quadratic programme


def _convex(P: list[_Row]) -> Iterator[_Condition]:
    coupled = [i for i, row in enumerate(P) if row.keys() - {i}]
    _require_at_most(len(coupled), COUPLED_UNKNOWNS, "rows of a matrix to be proved semidefinite")
    block = [[P[i].get(j, Fraction(0)) for j in coupled] for i in coupled]
    diagonal = all(row.get(i, 0) >= 0 for i, row in enumerate(P))
    yield "convex", "v.Pv >= 0 for every v", diagonal and (not block or _is_semidefinite(block))


def _optimal(qp: _QP, x: list[Fraction], y: list[Fraction], objective: Fraction) -> Iterator[_Condition]:
    """The KKT conditions. If P is semidefinite, no feasible point has a lower objective than x."""
    curved, pushed, values = _times(qp.P, x), _times(_transposed(qp.A, len(x)), y), _times(qp.A, x)
    yield "stationarity", "Px + q + A'y = 0", [curved[j] + qp.q[j] == -pushed[j] for j in range(len(x))]
    yield "primal", "A_i.x <= b_i, or = b_i", _within(qp, values, qp.b)
    yield "dual", "y_i >= 0 on an inequality", [qp.equal[i] or y[i] >= 0 for i in range(len(y))]
    yield "slackness", "y_i (b_i - A_i.x) = 0", [not y[i] or values[i] == qp.b[i] for i in range(len(y))]
    value = _dot(_scaled(x), _scaled(curved)) / 2 + _dot(_scaled(qp.q), _scaled(x)) + qp.r
    yield "objective", "objective = x.Px / 2 + q.x + r", objective == value


def _infeasible(qp: _QP, y: list[Fraction]) -> Iterator[_Condition]:
    """Farkas: the rows, added with the weights y, say 0 <= -1."""
    yield "dual", "y_i >= 0 on an inequality", [qp.equal[i] or y[i] >= 0 for i in range(len(y))]
    yield "cancellation", "A'y = 0", [value == 0 for value in _times(_transposed(qp.A, len(qp.q)), y)]
    yield "contradiction", "b.y = -1", _dot(_scaled(qp.b), _scaled(y)) == -1


def _unbounded(qp: _QP, x: list[Fraction], ray: list[Fraction]) -> Iterator[_Condition]:
    """For every t >= 0 the point x + t ray is feasible, and its objective is lower than that of x by t."""
    yield "primal", "A_i.x <= b_i, or = b_i", _within(qp, _times(qp.A, x), qp.b)
    yield "ray_allowed", "A_i.ray <= 0, or = 0", _within(qp, _times(qp.A, ray), [Fraction(0)] * len(qp.b))
    yield "ray_flat", "P ray = 0", [value == 0 for value in _times(qp.P, ray)]
    yield "ray_descends", "q.ray = -1", _dot(_scaled(qp.q), _scaled(ray)) == -1


def _within(qp: _QP, values: list[Fraction], bounds: list[Fraction]) -> list[bool]:
    return [values[i] == bounds[i] if equal else values[i] <= bounds[i] for i, equal in enumerate(qp.equal)]


def _times(rows: list[_Row], vector: list[Fraction]) -> list[Fraction]:
    integers, common = _scaled(vector)
    return [_dot(_scaled(list(row.values())), ([integers[j] for j in row], common)) for row in rows]


def _transposed(rows: list[_Row], width: int) -> list[_Row]:
    columns: list[_Row] = [{} for _ in range(width)]
    for i, row in enumerate(rows):
        for j, entry in row.items():
            columns[j][i] = entry
    return columns


# A programme that the file states as matrices


def _program(file: Any) -> _Claim:
    _fields(file, "the file", "format version model outcome answer digest source problem")
    problem, answer = _fields(file["problem"], "problem", "sense P q r A b equal"), file["answer"]
    _require(problem["sense"] in ("minimise", "maximise"), 'sense must be "minimise" or "maximise"')
    _require(type(problem["q"]) is list and _is(problem["equal"], bool, None), "q and equal must be lists")
    n, m, sign = len(problem["q"]), len(problem["equal"]), 1 if problem["sense"] == "minimise" else -1
    upper = _sparse(problem["P"], "P", n, n)
    _require(all(j >= i for i, row in enumerate(upper) for j in row), "P must hold only its upper triangle")
    P = [{j: sign * entry for j, entry in (upper[i] | row).items()} for i, row in enumerate(_transposed(upper, n))]
    q, r = [sign * entry for entry in _numbers(problem["q"], "q", n)], sign * _numbers(problem["r"], "r")
    qp = _QP(P, q, r, _sparse(problem["A"], "A", m, n), _numbers(problem["b"], "b", m), problem["equal"])

    if file["outcome"] == "optimal":
        objective = _numbers(_fields(answer, "answer", "objective x y")["objective"], "objective")
        conditions = [
            *_convex(P),
            *_optimal(qp, _numbers(answer["x"], "x", n), _numbers(answer["y"], "y", m), sign * objective),
        ]
        conclusion = f"The {'minimum' if sign > 0 else 'maximum'} is {_show(objective)}."
    elif file["outcome"] == "infeasible":
        conditions = [*_infeasible(qp, _numbers(_fields(answer, "answer", "y")["y"], "y", m))]
        conclusion = "No point meets all the constraints."
    else:
        _require(file["outcome"] == "unbounded", 'outcome must be "optimal", "infeasible" or "unbounded"')
        x, ray = (_numbers(_fields(answer, "answer", "x ray")[name], name, n) for name in ("x", "ray"))
        conditions, conclusion = [*_unbounded(qp, x, ray)], "The objective improves without limit."

    # An edit of a slack row or of a name can leave a true proof of something else. The digest shows such an edit.
    text = json.dumps([problem, file["source"]], sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(text.encode()).hexdigest()
    conditions.append(("digest", "the problem and its names are as they were written", file["digest"] == digest))
    summary = f"{'quadratic' if any(P) else 'linear'} programme, {n} unknown{'s' * (n != 1)}, {m} row{'s' * (m != 1)}"
    by_unknown = ("stationarity", "cancellation", "ray_flat")
    return _Claim(summary, conditions, conclusion, lambda name, i: f"{'unknown' if name in by_unknown else 'row'} {i}")


def _sparse(triples: Any, name: str, height: int, width: int) -> list[_Row]:
    _require(_is(triples, list, None), f"{name} must be a list of [row, column, entry]")
    _require_at_most(len(triples), ENTRIES, f"entries of {name}")
    rows: list[_Row] = [{} for _ in range(height)]
    last = [-1, -1]
    for triple in triples:
        _require(len(triple) == 3 and _is(triple[:2], int, 2), f"{name} must be a list of [row, column, entry]")
        (i, j), ordered, last = triple[:2], triple[:2] > last, triple[:2]
        _require(ordered and 0 <= i < height and 0 <= j < width, f"{name}[{i}, {j}] is out of range or out of order")
        rows[i][j] = _numbers(triple[2], f"{name}[{i}, {j}]")
    return rows


# The SVM


def _svm(file: Any) -> _Claim:
    """With f(x) = w.x + b and C_i = C * sample_weight_i, the problem is

        minimise |w|^2 / 2 + sum C_i xi_i   subject to   y_i f(x_i) >= 1 - xi_i   and   xi_i >= 0.

    The squared hinge charges C_i xi_i^2, and C = inf forces xi_i = 0 on every sample of positive weight. When the
    kernel matrix is semidefinite the problem is convex, so a point that meets the KKT conditions is optimal.
    """
    c = _read_svm(file)

    def place(name: str, i: int) -> str:
        return (
            f"feature {i}" if name == "stationarity_w" else f"sample {i}" + (f" (line {c.lines[i]})" if c.lines else "")
        )

    return _Claim(c.summary, _svm_conditions(c), f"The optimum is {_show(c.objective)}.", place)


def _svm_conditions(c: SimpleNamespace) -> Iterator[_Condition]:
    y, lam, mu, xi, samples = c.y, c.lam, c.mu, c.xi, range(len(c.y))
    alpha = [lam[i] * y[i] for i in samples]
    if c.kernel == "linear":
        scaled_alpha, scaled_w = _scaled(alpha), _scaled(c.w)
        implied = [_dot(scaled_alpha, _scaled(column)) for column in zip(*c.X, strict=True)]
        yield "stationarity_w", "w = sum lam_i y_i x_i", list(map(operator.eq, c.w, implied))
        scores, squared_norm = [_dot(scaled_w, _scaled(row)) for row in c.X], _dot(scaled_w, scaled_w)
    else:
        used = [j for j in samples if alpha[j] or c.may_be_indefinite]
        K = c.X if c.kernel == "precomputed" else _polynomial(c, used)
        if c.may_be_indefinite:
            yield "kernel_symmetric", "K_ij = K_ji", (same := [K[i] == [row[i] for row in K] for i in samples])
            yield "kernel_semidefinite", "v.Kv >= 0 for every v", not all(same) or _is_semidefinite(K)
        scaled_alpha = _scaled([alpha[j] for j in used])
        scores = [_dot(scaled_alpha, _scaled(row)) for row in K]
        squared_norm = _dot(scaled_alpha, _scaled([scores[j] for j in used]))
    margin = [y[i] * (scores[i] + c.b) for i in samples]
    surplus = [margin[i] - 1 + xi[i] for i in samples]

    if c.fit_intercept:
        yield "stationarity_b", "sum lam_i y_i = 0", sum(_scaled(alpha)[0]) == 0
    else:
        yield "stationarity_b", "b = 0", c.b == 0
    yield "primal_margin", "y_i f(x_i) - 1 + xi_i >= 0", [surplus[i] >= 0 for i in samples]
    yield "dual_lam", "lam_i >= 0, and 0 at weight 0", [lam[i] >= 0 if c.weights[i] else lam[i] == 0 for i in samples]
    yield "slackness_margin", "lam_i (y_i f(x_i) - 1 + xi_i) = 0", [not (lam[i] and surplus[i]) for i in samples]
    if c.C is None:
        yield "primal_xi", "xi_i = 0", [not (c.weights[i] and xi[i]) for i in samples]
        penalty = Fraction(0)
    else:
        prices = [c.C * c.weights[i] * (2 * xi[i] if c.squared else 1) for i in samples]  # the loss's derivatives
        formula = f"{'2 C_i xi_i' if c.squared else 'C_i'} - lam_i - mu_i = 0"
        yield "stationarity_xi", formula, [prices[i] == lam[i] + mu[i] for i in samples]
        yield "primal_xi", "xi_i >= 0", [xi[i] >= 0 for i in samples]
        yield "dual_mu", "mu_i >= 0", [mu[i] >= 0 for i in samples]
        yield "slackness_xi", "mu_i xi_i = 0", [not (mu[i] and xi[i]) for i in samples]
        penalty = _dot(_scaled(prices), _scaled(xi)) / (2 if c.squared else 1)

    # That is the proof of optimality. The rest holds the file's other numbers to it.
    yield "least_xi", "xi_i = max(0, 1 - y_i f(x_i))", [xi[i] == max(0, 1 - margin[i]) for i in samples]
    yield "objective", "objective = |w|^2 / 2 + the loss", c.objective == squared_norm / 2 + penalty
    yield "b_interval", "b_interval holds all optimal b", c.b_interval == _optimal_intercepts(c, margin)
    yield "b_midpoint", "b is the midpoint of b_interval", 2 * c.b == sum(c.b_interval)


def _optimal_intercepts(c: SimpleNamespace, margin: list[Fraction]) -> list[Fraction | None]:
    """Every optimal b meets the conditions with this same lam, so each sample bounds it from one side or both."""
    if not c.fit_intercept:
        return [Fraction(0), Fraction(0)]
    limits: dict[int, list[Fraction]] = {1: [], -1: []}  # from below, and from above
    for y, weight, lam, value in zip(c.y, c.weights, c.lam, margin, strict=True):
        if weight:
            target = 1 - lam / (2 * c.C * weight) if c.squared else 1
            kink = c.b + y * (target - value)  # the b at which this sample's margin meets its target
            if c.C is None or c.squared or lam < c.C * weight:
                limits[y].append(kink)  # the margin may not fall below the target
            if lam > 0:
                limits[-y].append(kink)  # nor rise above it
    return [max(limits[1], default=None), min(limits[-1], default=None)]


def _polynomial(c: SimpleNamespace, columns: list[int]) -> list[list[Fraction]]:
    def power(base: Fraction) -> Fraction:
        _require_short(max(abs(base.numerator), base.denominator), c.degree)
        return base**c.degree

    rows = [_scaled(row) for row in c.X]
    return [[power(c.gamma * _dot(row, rows[j]) + c.coef0) for j in columns] for row in rows]


def _read_svm(file: Any) -> SimpleNamespace:
    """The problem and the claimed answer, in Fractions."""
    _fields(file, "the file", "format version model exact method answer problem source")
    problem = _fields(file["problem"], "problem", "C fit_intercept loss kernel classes y sample_weight X")
    X, y, kernel, weights = problem["X"], problem["y"], problem["kernel"], problem["sample_weight"]
    _require(type(kernel) is not dict or kernel.get("name") != "rbf", f"the RBF kernel has {_IRRATIONAL}")
    _require(file["exact"] is not False, f"this solution is in floating point, so it is no proof; {_REMEDY}")
    _require(file["exact"] is True and _is(file["method"], str), "exact must be true, and method must be text")

    _require(_is(X, list, None) and X and X[0], "X must be a list of rows")
    m, d = len(X), len(X[0])
    _require_at_most(m * d, ENTRIES, "entries of X")
    _require(_is(y, int, m) and set(y) == {-1, 1}, f"y must be a list of {m} signs, with both -1 and 1")
    _require(_is(problem["fit_intercept"], bool), "fit_intercept must be true or false")
    _require(problem["loss"] in ("hinge", "squared_hinge"), 'loss must be "hinge" or "squared_hinge"')
    c = SimpleNamespace(y=y, fit_intercept=problem["fit_intercept"], X=_numbers(X, "X", m, d))
    c.C = None if problem["C"] == "inf" else _numbers(problem["C"], "C")
    c.squared = c.C is not None and problem["loss"] == "squared_hinge"
    c.weights = [Fraction(1)] * m if weights is None else _numbers(weights, "sample_weight", m)
    _require((c.C is None or c.C > 0) and min(c.weights) >= 0, "C must be positive, and no weight negative")
    _require({y[i] for i in range(m) if c.weights[i]} == {-1, 1}, "each class must have a positive weight")

    c.kernel = kernel.get("name") if type(kernel) is dict else None
    _require(c.kernel in ("linear", "polynomial", "precomputed"), "kernel must be linear, polynomial or precomputed")
    _fields(kernel, "kernel", "name degree gamma coef0" if c.kernel == "polynomial" else "name")
    if c.kernel == "polynomial":
        c.degree, c.gamma, c.coef0 = kernel["degree"], *(_numbers(kernel[key], key) for key in ("gamma", "coef0"))
        _require(_is(c.degree, int) and 1 <= c.degree <= DEGREE, f"degree must be a whole number from 1 to {DEGREE}")
        _require(c.gamma > 0, "gamma must be positive")
    _require(c.kernel != "precomputed" or m == d, "a precomputed X must be square")
    c.may_be_indefinite = c.kernel == "precomputed" or (c.kernel == "polynomial" and c.coef0 < 0)
    _require_at_most(m * (c.kernel != "linear"), KERNEL_SAMPLES, "samples with a kernel")
    _require_at_most(m * c.may_be_indefinite, PROVED_MATRIX_SAMPLES, "rows of a matrix to be proved semidefinite")

    shapes = {"objective": (), "w": (d,), "b": (), "b_interval": (2,), "lam": (m,), "mu": (m,), "xi": (m,)}
    for name, value in _fields(file["answer"], "answer", " ".join(shapes)).items():
        absent = (name == "w" and c.kernel != "linear") or (name == "mu" and c.C is None)
        _require(not absent or value is None, f"{name} must be null in this kind of problem")
        setattr(c, name, None if absent else _numbers(value, name, *shapes[name]))

    # Labels and the source play no part in the proof, so only their form is checked.
    classes = problem["classes"]
    _require(_is(classes, str, 2) or _is(classes, int | float | bool, 2), "classes must be two labels of one kind")
    _require(classes[0] < classes[1], "classes must be in rising order")
    forms: dict[str, Any] = {"feature_names": (str, d), "label_name": (str,), "columns": (int, d), "lines": (int, m)}
    forms |= {"label_column": (int,), "column_count": (int,), "mean": (int | float, d), "scale": (int | float, d)}
    for name, value in _fields(file["source"], "source", " ".join(forms)).items():
        _require(value is None or _is(value, *forms[name]), f"{name} has the wrong type or length")
    c.lines = file["source"]["lines"]
    loss = "hard margin" if c.C is None else f"{problem['loss'].replace('_', ' ')} loss, C = {_show(c.C)}"
    extras = ", weighted" * (weights is not None) + ", no intercept" * (not c.fit_intercept)
    kind = " standardised" * (file["source"]["mean"] is not None)
    features = f", {d}{kind} feature{'s' * (d > 1)}" * (c.kernel != "precomputed")
    c.summary = f"SVM with {c.kernel} kernel, {loss}, {m} samples{features}{extras}"
    return c


_MODELS = {"svm": (1, _svm), "program": (2, _program)}  # each model's format version, and its reader


# Arithmetic


def _is_semidefinite(K: list[list[Fraction]]) -> bool:
    """Symmetric elimination, on the lower triangle. K is semidefinite if its pivot is positive and the rest is."""
    distinct = list({tuple(row): i for i, row in enumerate(K)}.values())  # a repeated sample changes nothing
    integers = iter(_scaled([K[i][j] for n, i in enumerate(distinct) for j in distinct[: n + 1]])[0])
    A = [[next(integers) for _ in range(n + 1)] for n in range(len(distinct))]

    # A quick try keeps the numbers short by rounding. Each entry errs by less than 1, so taking the matrix's
    # size off the diagonal leaves a matrix that is below the true one.
    B = [[entry << 64 for entry in row] for row in A]
    while B and (last := B.pop())[-1] > 0:
        B = [[entry - last[i] * last[j] // last[-1] for j, entry in enumerate(row)] for i, row in enumerate(B)]
        for row in B:
            row[-1] -= len(B)
    if last[-1] > 0:
        return True

    previous = 1  # Bareiss's exact elimination: the previous pivot divides every entry
    while A:
        if any(row[-1] < 0 for row in A) or (A[-1][-1] == 0 and any(A[-1])):
            return False
        if pivot := (last := A.pop())[-1]:
            _require_short(pivot)
            A = [[(pivot * a - last[i] * last[j]) // previous for j, a in enumerate(row)] for i, row in enumerate(A)]
            previous = pivot
    return True


def _scaled(vector: Sequence[Fraction]) -> _Scaled:
    common = 1
    for denominator in {entry.denominator for entry in vector}:
        _require_short(common := math.lcm(common, denominator))
    return [entry.numerator * (common // entry.denominator) for entry in vector], common


def _dot(a: _Scaled, b: _Scaled) -> Fraction:
    return Fraction(sum(map(operator.mul, a[0], b[0])), a[1] * b[1])


def _require_short(integer: int, power: int = 1) -> None:
    if (integer.bit_length() - 1) * power > DIGITS * math.log2(10):
        raise Malformed(f"the check would need numbers past the limit of {DIGITS:,} digits; round the data")


# The file


def _parse(path: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        _require(len(dict(pairs)) == len(pairs), "an object gives one of its fields twice; keep one")
        return dict(pairs)

    content = bytearray()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                content += chunk
                _require_at_most(max(len(content), os.fstat(file.fileno()).st_size), BYTES, "bytes")
        _require(content, f"the file is empty; {_REMEDY}")
        return json.loads(content, object_pairs_hook=unique)
    except OSError as error:
        raise Malformed(f"cannot read {path!r}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise Malformed(f"the file is cut short, or is not UTF-8 text; save it as UTF-8, or {_REMEDY}") from None
    except (ValueError, RecursionError) as error:
        place = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        raise Malformed(f"the file is cut short, damaged or not JSON{place}; {_REMEDY}") from None


def _fields(value: Any, name: str, keys: str) -> Any:
    _require(type(value) is dict and set(value) == set(keys.split()), f"{name} must have just these fields: {keys}")
    return value


def _is(value: Any, kind: Any, *lengths: int | None) -> bool:
    """Whether `value` is of this kind, or is a list of them. A length of None allows any."""
    if lengths:
        return type(value) is list and lengths[0] in (None, len(value)) and all(_is(entry, kind) for entry in value)
    return type(value) in (get_args(kind) or [kind]) and (type(value) is not float or math.isfinite(value))


def _numbers(value: Any, name: str, *shape: int) -> Any:
    if shape:
        _require(type(value) is list and len(value) == shape[0], f"{name} must be a list of {shape[0]}")
        return [_numbers(entry, f"{name}[{i}]", *shape[1:]) for i, entry in enumerate(value)]
    if type(value) is int:
        return Fraction(value)
    _require(type(value) is str and _NUMBER.fullmatch(value), f'{name} must be a fraction in quotes, such as "-7/25"')
    parts = value.split("/")
    _require_at_most(max(map(len, parts)), DIGITS, f"digits in {name}")
    # Decimal is not bound by Python's limit on the length of integer strings.
    return Fraction(*(int(Decimal(part)) for part in parts)) if parts[1:] else Fraction(Decimal(value))


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise Malformed(fault)


def _require_at_most(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise Malformed(f"{size:,} {what} is past the checker's limit of {limit:,}")


def _place(claim: _Claim, name: str, holds: bool | list[bool]) -> str:
    if not isinstance(holds, list):
        return ""
    i, others = holds.index(False), holds.count(False) - 1
    return f" at {claim.place(name, i)}" + f" and {others} more" * (others > 0)


def _show(value: Fraction) -> str:
    if abs(value.numerator) < 10**12 > value.denominator:
        return str(value)
    return f"about {Context(prec=12).divide(value.numerator, value.denominator):g}"


if __name__ == "__main__":
    status, verdict = verify(sys.argv[1]) if len(sys.argv) == 2 else (2, "usage: python certificate.py FILE")
    print(verdict, file=sys.stderr if status == 2 else sys.stdout)
    sys.exit(status)
