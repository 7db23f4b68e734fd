// The two pictures that follow the slider.

const SAME_SCALE = 3; // to draw extents more unequal than this at one scale would flatten the data
const REACH_OF_WINDOW = 2; // times the data's extent
const MOST_STACKS = 8; // with more places than this that hold several samples, their counts would be clutter
const GREY = "#777";

const [plane, step] = ["#plane", "#step"].map((id) => document.querySelector(id));
const features = path.X[0].length;
const smallRadius = Math.max(2.4, 4.5 * Math.min(1, (40 / path.y.length) ** 0.25));
const along = (w, norm = Math.hypot(...w)) => path.X.map((x) => (norm ? sum(times(w, x)) / norm : 0));

// Where the samples are drawn, and f with its gradient in the same coordinates.
function view({ w, norm, margin }) {
  const points = path.points ?? along(w).map((u, i) => [u, path.order[i]]);
  const slope = path.points ? [w[0], w[1] ?? 0] : [norm, 0];
  const f = (point) => path.y[0] * margin[0] + sum(times(slope, point.map((value, k) => value - points[0][k])));
  const moved = (point, rise) => point.map((value, k) => value + (rise * slope[k]) / norm ** 2);
  return { points, f, moved };
}

const around = (points) => [0, 1].map((k) => extent(points.map((point) => point[k])));
// The corners of everywhere that the samples go, so that the window stays still while they move.
const sampleCorners = [path.C, ...(path.points ? [] : path.pieces.map(({ stop }) => stop))].flatMap((C) => {
  const { points } = view(solutionAt(C));
  return [Math.min, Math.max].map((end) => [0, 1].map((k) => end(...points.map((point) => point[k]))));
});

// The window grows to take in the boundary, unless that would dwarf the data.
function planeWindow({ f, moved }) {
  const ranges = around(sampleCorners);
  const centre = ranges.map(([low, high]) => (low + high) / 2);
  const foot = moved(centre, -f(centre));
  const near = ranges.every(([low, high], k) => Math.abs(foot[k] - centre[k]) <= REACH_OF_WINDOW * (high - low));
  return near ? around([...sampleCorners, foot]) : ranges;
}

// The part of a convex polygon where a linear function is at least 0, and the edge along which it was cut.
function cut(corners, linear) {
  const [kept, edge] = [[], []];
  corners.forEach((here, k) => {
    const there = corners[(k + 1) % corners.length];
    const [near, far] = [linear(here), linear(there)];
    if (near >= 0) kept.push(here);
    if (near >= 0 !== far >= 0) {
      edge.push(here.map((value, j) => value + ((there[j] - value) * near) / (near - far)));
      kept.push(edge.at(-1));
    }
  });
  return { kept, edge };
}

function drawSamples(picture, chart, points, { lam }, radius, counted = true) {
  const drawn = [...points.keys()].filter((i) => points[i]).sort((i, j) => radius(j) - radius(i));
  for (const i of drawn) {
    chart.layer.append(marker(path.y[i], chart.pixel(points[i]), radius(i), lam[i] > 0, path.weights[i] ? undefined : GREY));
  }
  const stacks = {};
  for (const i of drawn) (stacks[chart.pixel(points[i]).map((value) => value.toFixed(2))] ??= []).push(i);
  const shared = Object.values(stacks).filter((here) => here.length > 1);
  for (const here of counted && shared.length <= MOST_STACKS ? shared : []) {
    const [x, y] = chart.pixel(points[here[0]]);
    chart.layer.append(shape("text", { x: x + 5, y: y - 5, class: "count" }, `×${here.length}`));
  }
  spots.set(picture, points.map((point) => point && chart.spot(point)));
}

function drawPlane(solution) {
  const { C, norm, lam, xi } = solution;
  const { points, f, moved } = view(solution);
  const sizes = around(sampleCorners).map(([low, high]) => high - low);
  const chart = axes(plane, {
    ranges: planeWindow({ f, moved }),
    title: `The boundary at C = ${format(C)}`,
    labels: path.labels,
    toScale: features === 2 && Math.max(...sizes) <= SAME_SCALE * Math.min(...sizes),
    wholeRows: features !== 2,
  });
  const [[left, right], [low, high]] = chart.ranges;
  const corners = [[left, low], [right, low], [right, high], [left, high]];
  path.classes.forEach(({ colour }, k) => {
    const side = cut(corners, (point) => (k ? f(point) || -1 : -f(point)));
    chart.line(side.kept, { fill: colour, opacity: 0.08 });
  });
  if (norm) {
    for (const level of [-1, 1, 0]) {
      chart.line(cut(corners, (point) => f(point) - level).edge, { class: level ? "margin" : "boundary" });
    }
    points.forEach((point, i) => {
      const ink = { stroke: path.classes[Number(path.y[i] > 0)].colour, "stroke-width": path.y.length > 100 ? 1 : 1.5 };
      if (xi[i] && path.weights[i]) chart.line([point, moved(point, path.y[i] * xi[i])], ink);
    });
  }
  const largest = Math.max(...lam);
  drawSamples(plane, chart, points, solution, (i) => smallRadius * Math.sqrt(1 + (1.5 * lam[i]) / largest));
  if (!cut(corners, f).edge.length) {
    const [x, y] = chart.pixel([(left + right) / 2, high]);
    chart.layer.append(shape("text", { x, y: y + 18, class: "remark" }, norm ? "The boundary is out of view" : "w = 0: there is no boundary"));
  }
}

function drawStep(solution) {
  const { C, margin, lam, cost } = solution;
  const points = margin.map((value, i) => (cost[i] ? [value, lam[i] / cost[i]] : null));
  const across = extent([0, 2, ...margin.filter((_, i) => cost[i])]);
  const chart = axes(step, {
    ranges: [across, extent([0, 1])],
    title: `Slackness at C = ${format(C)}`,
    labels: ["functional margin yᵢf(xᵢ)", "multiplier over its bound, λᵢ/Cᵢ"],
    mark: 1,
  });
  chart.line([[across[0], 1], [1, 1], [1, 0], [across[1], 0]], { class: "curve" });
  drawSamples(step, chart, points, solution, () => 1.3 * smallRadius, false);
}

const stroke = (attributes) => shape("path", { d: "M0 8h22", ...attributes });
legend(plane, [
  ...path.classes.map(({ name }, k) => [marker(2 * k - 1, [11, 9], 5, true), `${name} (y = ${k ? "+1" : "−1"})`]),
  [stroke({ class: "boundary" }), "f(x) = 0"],
  [stroke({ class: "margin" }), "f(x) = ±1"],
  [stroke({ stroke: GREY, "stroke-width": 1.5 }), "slack"],
  ...(path.weights.includes(0) ? [[marker(-1, [11, 8], 4, false, GREY), "grey: weight 0"]] : []),
]);
legend(step, [
  [marker(-1, [11, 8], 4, false, "#1a1a1a"), "λ = 0"],
  [marker(-1, [11, 8], 6, true, "#1a1a1a"), "λ > 0: a support vector"],
  [stroke({ class: "curve" }), "allowed by KKT"],
]);
