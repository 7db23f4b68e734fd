// The controls for C, and the numbers that follow them.

const [slider, costBox, reset] = ["#slider", "#cost", "#reset"].map((id) => document.querySelector(id));
const liveColumns = ["margin", "lam", "mu", "xi", "surplus", "cost", "position"];
const solvedText = new Map(); // the page's own text, which is in fractions for an exact solution
let current = path.C;

function show(C) {
  current = Math.min(path.range[1], Math.max(path.range[0], C));
  const solution = solutionAt(current);
  const write = (node, value) => {
    if (!solvedText.has(node)) solvedText.set(node, node.textContent);
    node.textContent = current === path.C ? solvedText.get(node) : typeof value === "number" ? format(value) : value;
  };
  const readouts = {
    ...solution,
    w: `(${solution.w.map((entry) => format(entry)).join(", ")})`,
    width: 2 / solution.norm,
    support: solution.lam.filter(Boolean).length,
  };
  for (const node of document.querySelectorAll("[data-live]")) write(node, readouts[node.dataset.live]);
  for (const name of liveColumns) solution[name].forEach((value, i) => write(cell(i, name), value));
  costBox.value = current;
  slider.value = Math.log10(current / path.C);
  slider.setAttribute("aria-valuetext", `C = ${format(current)}`);
  drawPlane(solution);
  drawStep(solution);
  showChosen();
}

// The slider stops at three digits, so the C that is printed is exactly the C that is shown.
slider.addEventListener("input", () => {
  const decades = slider.valueAsNumber;
  show(decades ? Number((path.C * 10 ** decades).toPrecision(3)) : path.C);
});
costBox.addEventListener("change", () => show(Number.isNaN(costBox.valueAsNumber) ? current : costBox.valueAsNumber));
reset.addEventListener("click", () => show(path.C));

for (const C of path.breakpoints) {
  const mark = document.querySelector("#breakpoints").appendChild(document.createElement("span"));
  mark.style.left = `${50 + (50 * Math.log10(C / path.C)) / path.decades}%`;
}
for (const part of [plane, step, document.querySelector(".controls")]) part.hidden = false;
show(current);
new ResizeObserver(() => show(current)).observe(plane);
