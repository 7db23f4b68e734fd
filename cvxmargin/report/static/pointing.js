// Choosing a sample, by pointer or keyboard, marks its row, rings it in each picture and fills in its conditions.

const REACH = 24; // pixels from the pointer
const ROWS_ABOVE = 3;

const body = document.querySelector("#rows tbody");
const rows = [...body.rows];
const columnNames = body.dataset.names.split(" ");
const panel = document.querySelector("#chosen");
// For each picture, where each row's sample is: shares of the width and height, or null.
const spots = new Map([...document.querySelectorAll(".picture")].map((p) => [p, JSON.parse(p.dataset.spots ?? "[]")]));

const cell = (index, name) => rows[index].cells[columnNames.indexOf(name)];
let chosen = Math.max(0, rows.findIndex((_, index) => cell(index, "position")?.textContent === "on the margin"));

function showChosen() {
  panel.classList.toggle("weightless", rows[chosen].classList.contains("weightless"));
  for (const slot of panel.querySelectorAll("[data-slot]")) {
    const text = cell(chosen, slot.dataset.slot).textContent;
    if (slot.textContent !== text) slot.textContent = text; // a screen reader would repeat a rewritten heading
    slot.classList.toggle("zero", text === "0");
  }
  for (const [picture, places] of spots) {
    const ring = picture.querySelector(".ring");
    const [x, y] = places[chosen] ?? [];
    ring.hidden = x === undefined;
    Object.assign(ring.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  }
}

function choose(index) {
  rows[chosen].removeAttribute("aria-current");
  rows[chosen].tabIndex = -1;
  chosen = index;
  rows[chosen].setAttribute("aria-current", "true");
  rows[chosen].tabIndex = 0;
  showChosen();
}

// Scrolls the table alone. scrollIntoView would also move the page from under the pointer.
function revealChosen() {
  const box = body.closest(".scroll");
  box.scrollTop = rows[Math.max(0, chosen - ROWS_ABOVE)].offsetTop - rows[0].offsetTop;
}

function pointInPicture({ currentTarget: picture, clientX, clientY }) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  const distance = (spot) => Math.hypot(left + spot[0] * width - clientX, top + spot[1] * height - clientY);
  const distances = spots.get(picture).map((spot) => (spot ? distance(spot) : Infinity));
  const least = Math.min(...distances);
  if (least <= REACH) {
    choose(distances.indexOf(least));
    revealChosen();
  }
}

function pointInTable({ target }) {
  const index = rows.indexOf(target.closest("tr"));
  if (index >= 0 && index !== chosen) choose(index);
}

function pressInTable(event) {
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
  if (event.key in moves) {
    event.preventDefault();
    choose(Math.min(rows.length - 1, Math.max(0, chosen + moves[event.key])));
    rows[chosen].focus();
  }
}

for (const type of ["pointermove", "pointerdown"]) {
  for (const picture of spots.keys()) picture.addEventListener(type, pointInPicture);
  body.addEventListener(type, pointInTable);
}
body.addEventListener("keydown", pressInTable);
panel.hidden = false;
choose(chosen);
revealChosen();
