// Draws the timelines. Names reach the page only as text nodes, never as markup.
"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("timeline-data").textContent);
const styles = new Map(data.styles.map((style) => [style.algorithm, style]));
const hidden = new Set();
const MARGIN = { left: 48, right: 14, top: 24, bottom: 22 };
const MARKS_PER_LINE = 6;
// Matplotlib's markers, so that an algorithm has the same style here as in the figures.
const MARKERS = {
  s: "M-3.5-3.5h7v7h-7z",
  o: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "^": "M0-4.5l4.5 8h-9z",
  v: "M0 4.5l4.5-8h-9z",
  "<": "M-4.5 0l8 4.5v-9z",
  ">": "M4.5 0l-8 4.5v-9z",
  D: "M0-5l5 5-5 5-5-5z",
  d: "M0-5l3 5-3 5-3-5z",
  P: "M-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
  X: "M-2-4l2 2 2-2 2 2-2 2 2 2-2 2-2-2-2 2-2-2 2-2-2-2z",
  "*": "M0-5l1.2 3.5h3.6l-2.9 2.2 1.1 3.5-3-2.1-3 2.1 1.1-3.5-2.9-2.2h3.6z",
  h: "M0-4.5l4 2.2v4.6l-4 2.2-4-2.2v-4.6z",
  p: "M0-4.5l4.3 3.1-1.7 5h-5.2l-1.7-5z",
};

const unpack = (text = "") => text.split(",").map((each) => (each === "" ? NaN : Number(each)));
const scene = () => data.scenes[byId("scene").value];
const shownLines = () => scene().lines.filter((line) => !hidden.has(line.algorithm));
const columns = () => ["throughput_mbps", "queue_delay_ms", byId("internal").value].filter(Boolean);
const plain = (value) => (Number.isFinite(value) ? String(Number(value.toPrecision(6))) : "–");

function add(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const child = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

function stroke(svg, style, d) {
  const dashes = style.dashes.map((length) => 1.6 * length).join(" ") || "none";
  const line = { fill: "none", stroke: style.colour, "stroke-width": 1.5, "stroke-linejoin": "round" };
  return add(svg, "path", { d, ...line, "stroke-dasharray": dashes });
}

function mark(svg, style, x, y) {
  const edge = { stroke: "#000", "stroke-width": 0.6, transform: `translate(${x} ${y})` };
  add(svg, "path", { d: MARKERS[style.marker], fill: style.colour, ...edge });
}

function roundTicks(highest, most) {
  const power = 10 ** Math.floor(Math.log10(highest / most));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => highest / each <= most);
  return Array.from({ length: Math.floor(highest / step + 1e-9) + 1 }, (_, index) => index * step);
}

// Gives the ticks, and each value's height from 0 to 1. On a logarithmic axis, 1 is the floor.
function verticalScale(highest, isLogarithmic) {
  if (!isLogarithmic) return [roundTicks(1.05 * highest, 5), (value) => value / (1.05 * highest)];
  const decades = Math.max(1, Math.log10(1.2 * highest));
  const ticks = Array.from({ length: Math.floor(decades) + 1 }, (_, index) => 10 ** index);
  return [ticks, (value) => Math.log10(Math.max(value, 1)) / decades];
}

// A missing value breaks the line. One between two gaps is drawn as a short dash.
function pathThrough(xs, ys) {
  const step = (y, at) => (ys[at - 1] >= 0 ? `L${xs[at]} ${y}` : `M${xs[at] - 1} ${y}h1`);
  return ys.map((y, at) => (y >= 0 ? step(y, at) : "")).join("");
}

function drawChart(column, isLast) {
  const width = Math.max(byId("charts").clientWidth, 200);
  const floor = column === "throughput_mbps" ? 240 : 170;
  const height = floor + MARGIN.bottom + (isLast ? 16 : 0);
  const label = data.labels[column];
  const svg = add(byId("charts"), "svg", { width, height, role: "img", "aria-label": label });
  const times = unpack(scene().times);
  const capacity = column.endsWith("_mbps") ? unpack(scene().capacity) : [];
  const values = shownLines().flatMap((line) => unpack(line.values[column])).filter(Number.isFinite);
  const isLogarithmic = column === "queue_delay_ms" && byId("logarithmic").checked;
  const [ticks, part] = verticalScale(Math.max(0, ...values, ...capacity) || 1, isLogarithmic);
  const span = width - MARGIN.left - MARGIN.right;
  const x = (time) => MARGIN.left + (span * time) / times.at(-1);
  const y = (value) => floor - (floor - MARGIN.top) * part(value);

  add(svg, "text", { x: MARGIN.left, y: 15, class: "title" }, label);
  if (capacity.length) {
    const steps = capacity.map((mbps, at) => `V${y(mbps)}H${x(times[at])}`).join("");
    add(svg, "path", { d: `M${x(0)} ${floor}${steps}V${floor}z`, fill: "#ddd", class: "capacity" });
  }
  for (const tick of ticks) {
    add(svg, "path", { d: `M${x(0)} ${y(tick)}h${span}`, stroke: "#0002" });
    add(svg, "text", { x: x(0) - 6, y: y(tick) + 4, "text-anchor": "end" }, plain(tick));
  }
  for (const tick of roundTicks(times.at(-1), width / 80)) {
    add(svg, "path", { d: `M${x(tick)} ${floor}v4`, stroke: "#0006" });
    add(svg, "text", { x: x(tick), y: floor + 16, "text-anchor": "middle" }, plain(tick));
  }
  const middle = { x: MARGIN.left + span / 2, "text-anchor": "middle" };
  if (isLast) add(svg, "text", { ...middle, y: height - 4 }, "Time (s)");
  if (!values.length) add(svg, "text", { ...middle, y: floor / 2 }, "No algorithm shown has this.");

  shownLines().forEach((line, index, lines) => {
    const style = styles.get(line.algorithm);
    const [xs, ys] = [unpack(line.times).map(x), unpack(line.values[column]).map(y)];
    stroke(svg, style, pathThrough(xs, ys)).classList.add("line");
    for (let count = 0; count < MARKS_PER_LINE; count++) {
      const at = Math.floor((xs.length * (count + (index + 0.5) / lines.length)) / MARKS_PER_LINE);
      if (ys[at] >= 0) mark(svg, style, xs[at], ys[at]);
    }
  });
  add(svg, "path", { d: `M0 ${MARGIN.top}V${floor}`, class: "cursor" });
  svg.onpointermove = svg.onpointerdown = (event) => {
    const left = event.clientX - svg.getBoundingClientRect().left;
    const time = times.find((each) => x(each) >= left) ?? times.at(-1);
    for (const cursor of document.querySelectorAll(".cursor")) {
      cursor.setAttribute("transform", `translate(${x(time)})`);
      cursor.setAttribute("stroke", "#000");
    }
    showValuesAt(time);
  };
}

function showValuesAt(time) {
  byId("readout").replaceChildren();
  const head = add(byId("readout"), "tr");
  add(head, "th", {}, `At ${plain(time)} s`);
  for (const column of columns()) add(head, "th", { class: "number" }, data.labels[column]);
  add(head, "th", {}, "State");
  for (const line of shownLines()) {
    const at = unpack(line.times).findIndex((each) => each >= time);
    const row = add(byId("readout"), "tr");
    add(row, "td", {}, styles.get(line.algorithm).title);
    for (const column of columns()) {
      add(row, "td", { class: "number" }, plain(unpack(line.values[column])[at]));
    }
    add(row, "td", {}, line.states.findLast(([first]) => first <= at)?.[1] ?? "");
  }
}

function drawCharts() {
  for (const id of ["charts", "readout"]) byId(id).replaceChildren();
  columns().forEach((column, index, all) => drawChart(column, index === all.length - 1));
  byId("scene-note").textContent = `${scene().note} Point at a chart to read its values.`;
}

function drawScene() {
  byId("keys").replaceChildren();
  for (const { algorithm } of scene().lines) {
    const [label, style] = [add(byId("keys"), "label"), styles.get(algorithm)];
    const box = add(label, "input", { type: "checkbox" });
    box.checked = !hidden.has(algorithm);
    box.onchange = () => {
      hidden[box.checked ? "delete" : "add"](algorithm);
      drawCharts();
    };
    const sample = add(label, "svg", { width: 38, height: 14 });
    stroke(sample, style, "M2 7h32");
    mark(sample, style, 18, 7);
    label.append(style.title);
  }
  const shade = add(byId("keys"), "span");
  add(add(shade, "svg", { width: 26, height: 14 }), "path", { d: "M0 0h22v14H0z", fill: "#ddd" });
  shade.append("Capacity");
  drawCharts();
}

data.scenes.forEach(({ comparison: [name, setting], trace }, value) => {
  add(byId("scene"), "option", { value }, [name, trace, setting].filter(Boolean).join("; "));
});
for (const value of data.internals) add(byId("internal"), "option", { value }, data.labels[value]);
for (const link of document.querySelectorAll("[data-scene]")) {
  link.onclick = () => {
    byId("scene").value = link.dataset.scene;
    drawScene();
  };
}
byId("scene").onchange = drawScene;
byId("internal").onchange = byId("logarithmic").onchange = window.onresize = drawCharts;
drawScene();
