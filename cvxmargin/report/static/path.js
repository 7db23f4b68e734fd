// The solution at any C. Nothing is solved here: inside a piece of the exact path, λ, w and b are a + s·C.

const CANCELLED = 1e-11; // a sum this small beside its terms is a zero, blurred by rounding

const path = JSON.parse(document.querySelector("#path").textContent);
// A piece lists only the λ that differ from the piece before.
path.pieces.forEach((piece, k) => (piece.lam = Object.assign([...(path.pieces[k - 1]?.lam ?? [])], piece.lam)));

const sum = (terms) => terms.reduce((total, term) => total + term, 0);
const times = (u, v) => u.map((entry, j) => entry * v[j]);
const cleanSum = (terms) => (Math.abs(sum(terms)) <= CANCELLED * sum(terms.map(Math.abs)) ? 0 : sum(terms));

function solutionAt(C) {
  const piece = C === path.C ? path.solved : (path.pieces.find(({ stop }) => C <= stop) ?? path.pieces.at(-1));
  const at = ([constant, slope]) => cleanSum([constant, slope * C]);
  const [lam, w, [b, atCentre]] = [piece.lam.map(at), piece.w.map(at), piece.b.map(at)];
  const cost = path.weights.map((weight) => C * weight);
  const mu = piece.lam.map(([constant, slope], i) => at([-constant, path.weights[i] - slope]));
  const scores = path.X.map((x) => [atCentre, ...times(w, x)]);
  const margin = scores.map((terms, i) => path.y[i] * cleanSum(terms));
  const excess = scores.map((terms, i) => path.y[i] * cleanSum([...terms, -path.y[i]]));
  const xi = excess.map((value) => Math.max(0, -value));
  const position = margin.map((value, i) => {
    if (value < 0 || (value === 0 && path.y[i] > 0)) return "misclassified"; // f(x) = 0 predicts the negative class
    return xi[i] ? "inside" : excess[i] ? "outside" : "on the margin";
  });
  const norm = Math.hypot(...w);
  const objective = sum(piece.objective.map((coefficient, power) => coefficient * C ** power));
  const support = lam.map((value) => (value ? "yes" : "no"));
  return { C, w, b, norm, objective, lam, mu, xi, cost, margin, support, position };
}
