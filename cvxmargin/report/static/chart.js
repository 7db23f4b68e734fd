// Drawing in SVG at the screen's own size, so that text stays legible on a phone.

const INSET = { left: 56, right: 12, top: 26, bottom: 42 };
const TICK_GAP = 18; // pixels

// Six digits, as the rest of the page prints them.
function format(value, digits = 6) {
  if (!Number.isFinite(value)) return "∞";
  const [mantissa, power] = value.toExponential(digits - 1).split("e").map(Number);
  const exponent = `e${power < 0 ? "-" : "+"}${String(Math.abs(power)).padStart(2, "0")}`;
  const text = power < -4 || power >= digits ? mantissa + exponent : String(Number(value.toPrecision(digits)));
  return text.replaceAll("-", "−");
}

function shape(tag, attributes, text = "") {
  const node = document.createElementNS(document.querySelector(".drawn svg").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// A circle for the negative class and a triangle for the positive, so that colour is never the only difference.
function marker(sign, [x, y], radius, filled, colour = path.classes[Number(sign > 0)].colour) {
  const ink = { fill: filled ? colour : "white", stroke: filled ? "white" : colour, "stroke-width": filled ? 0.7 : 1.3 };
  if (sign < 0) return shape("circle", { cx: x, cy: y, r: radius, ...ink });
  const corners = [[0, -1.3], [1.15, 0.75], [-1.15, 0.75]].map(([dx, dy]) => [x + dx * radius, y + dy * radius]);
  return shape("polygon", { points: corners.join(" "), ...ink });
}

function extent(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const padding = 0.07 * (high - low) || Math.max(1, 1e-3 * Math.abs(low));
  return [low - padding, high + padding];
}

function ticks([low, high], most, smallest = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = Math.max(smallest, power * [1, 2, 5, 10, 20].find((size) => (high - low) / (size * power) <= most));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
}

// Clears a picture and draws its axes. Returns its window, the map from data to pixels, and a clipped layer to draw on.
function axes(picture, { ranges, title, labels, toScale = false, wholeRows = false, mark }) {
  const svg = picture.querySelector("svg");
  const { width, height } = svg.getBoundingClientRect();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`); // lets a printed page scale it
  const room = [width - INSET.left - INSET.right, height - INSET.top - INSET.bottom].map((size) => Math.max(size, 1));
  if (toScale) {
    const unit = Math.max(...ranges.map(([low, high], k) => (high - low) / room[k]));
    ranges = ranges.map(([low, high], k) => [-1, 1].map((side) => (low + high + side * unit * room[k]) / 2));
  }
  const share = (value, k) => (value - ranges[k][0]) / (ranges[k][1] - ranges[k][0]);
  const pixel = ([u, v]) => [INSET.left + room[0] * share(u, 0), INSET.top + room[1] * (1 - share(v, 1))];
  const box = { x: INSET.left, y: INSET.top, width: room[0], height: room[1] };
  const layer = shape("svg", { ...box, viewBox: Object.values(box).join(" ") });
  const [middle, bottom] = [INSET.left + room[0] / 2, INSET.top + room[1]];
  svg.replaceChildren(
    layer,
    shape("rect", { ...box, class: "frame" }),
    shape("text", { x: middle, y: 16, "font-weight": 600 }, title),
    shape("text", { x: middle, y: bottom + 36 }, labels[0]),
    shape("text", { transform: `translate(13 ${INSET.top + room[1] / 2}) rotate(-90)` }, labels[1]),
  );
  // Far from the origin, ticks are written as offsets from the first one.
  const written = (values) => {
    const close = new Set(values.map((value) => format(value, 5))).size < values.length;
    return values.map((value, k) => [value, close && k ? `+${format(value - values[0], 3)}` : format(value, close ? 14 : 6)]);
  };
  // The value `mark` always has a tick, and a neighbour whose label would touch it gives way.
  const clear = (value) => mark === undefined || Math.abs(share(value, 0) - share(mark, 0)) * room[0] > TICK_GAP;
  const across = ticks(ranges[0], Math.max(4, room[0] / 60)).filter(clear).concat(mark ?? []);
  for (const [value, text] of written(across)) {
    const [x] = pixel([value, 0]);
    svg.append(shape("path", { d: `M${x} ${bottom}v4`, class: "frame" }), shape("text", { x, y: bottom + 18 }, text));
  }
  for (const [value, text] of written(ticks(ranges[1], 6, Number(wholeRows)))) {
    const [, y] = pixel([0, value]);
    svg.append(shape("path", { d: `M${INSET.left} ${y}h-4`, class: "frame" }));
    svg.append(shape("text", { x: INSET.left - 7, y, class: "beside" }, text));
  }
  const line = (points, attributes) => layer.append(shape("polyline", { points: points.map(pixel).join(" "), ...attributes }));
  const spot = (point) => pixel(point).map((value, k) => value / [width, height][k]);
  return { ranges, layer, pixel, line, spot };
}

function legend(picture, entries) {
  for (const [symbol, text] of entries) {
    const [entry, icon, words] = [document.createElement("span"), shape("svg", {}), document.createElement("bdi")];
    icon.append(symbol);
    words.textContent = text;
    entry.append(icon, words);
    picture.parentElement.querySelector(".legend").append(entry);
  }
}
