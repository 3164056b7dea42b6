// The main figure: a panel for each group of the chosen setting.
// Matplotlib's markers by Plotly's names, so that an algorithm looks as in the saved figures.
const SYMBOLS = {
  s: "square", o: "circle", "^": "triangle-up", v: "triangle-down", "<": "triangle-left", ">": "triangle-right",
  D: "diamond", d: "diamond-tall", P: "cross", X: "x", "*": "star", h: "hexagon", p: "pentagon",
};
const plot = byId("plot");
const view = () => data.views[byId("view").selectedIndex];
const shownPanels = () => view().heights[byId("height").selectedIndex];

function described(point, panel) {
  const where = point.row === null ? `: mean of ${panel.title}` : ` on ${data.rows[point.row].trace}`;
  return [titleOf(point.algorithm) + where, ...[1, 0].map((axis) => `${panel.labels[axis]}: ${point.text[axis]}`)];
}

function marks(panel, points, axes, marker) {
  const wrapped = (line) => line.match(/.{1,44}(?:\s|$)|.{1,44}/gu).map(literal).join("<br>");
  return data.styles.flatMap(({ algorithm, colour, marker: shape }, rank) => {
    const own = points.filter((point) => point.algorithm === algorithm);
    const trace = {
      ...axes,
      x: own.map((point) => point.x),
      y: own.map((point) => point.y),
      customdata: own.map((point) => ({ ...point, lines: described(point, panel) })),
      hovertext: own.map((point) => described(point, panel).map(wrapped).join("<br>")),
      hoverinfo: "text",
      mode: "markers",
      marker: { ...marker, color: colour, symbol: SYMBOLS[shape] },
      name: legendName(algorithm),
      legendgroup: `algorithm ${rank}`,
      legendrank: rank,
      showlegend: false,
      cliponaxis: false,
    };
    return own.length ? [trace] : [];
  });
}

function rings(panel, axes) {
  const chosen = panel.means.filter((point) => panel.recommended.includes(point.algorithm));
  const marker = { symbol: "circle-open", size: 23, color: "#1b1f24", line: { width: 2 } };
  const place = { x: chosen.map((point) => point.x), y: chosen.map((point) => point.y) };
  return { ...axes, ...place, marker, mode: "markers", name: "Recommended", hoverinfo: "skip", cliponaxis: false, showlegend: false };
}

// Ticks at 1, 2 and 5 times a power of ten, or at the powers alone where those would crowd.
function delayAxis(delays) {
  const [lowest, highest] = [Math.min(...delays), Math.max(...delays)];
  if (!(lowest > 0 && highest > 5 * lowest)) return {};
  const powers = Array.from({ length: 14 }, (_, index) => 10 ** (index - 4));
  const tickvals = powers.flatMap((power) => (highest > 150 * lowest ? [1] : [1, 2, 5]).map((each) => each * power));
  return { type: "log", tickvals, ticktext: tickvals.map((each) => `${Number(each.toPrecision(1))}`) };
}

function showCaption(point) {
  const [caption, panels] = [byId("caption"), shownPanels()];
  if (point) {
    caption.textContent = `${point.lines.join(". ")}. `;
    const onclick = () => openTimeline(point.row, point.algorithm, data.rows[point.row].recommended);
    if (hasTimeline(point.row, point.algorithm)) add(caption, "button", { textContent: "Open its timeline", className: "link", onclick });
    return;
  }
  const better = { true: "Lower and further left is better.", false: "Higher and further left is better.", null: "" };
  const dots = panels.some((panel) => panel.dots.length) ? "Large marks are means, and small ones are traces. " : "";
  const whose = panels[0].has_call ? "Frames are the call's, and throughput is" : "Throughput, delay and retransmissions are";
  const flow = panels.some((panel) => panel.flows > 1) ? `${whose} of the first flow. ` : "";
  const ring = panels.some((panel) => panel.recommended.length) ? "◯ is recommended. " : "";
  const bounds = panels.some((panel) => panel.has_bounds) ? "Some times are only lower bounds. " : "";
  caption.textContent = `${better[panels[0].lowest]} ${dots}${ring}${flow}${bounds}Point at a mark or tap it for its name.`;
}

async function drawFigure() {
  const [panels, width] = [shownPanels(), Math.max(plot.clientWidth, 280)];
  const columns = panels.length > 1 && width > 480 ? 2 : 1;
  const rows = Math.ceil(panels.length / columns);
  const names = new Set(panels.flatMap((panel) => panel.means.map((point) => point.algorithm)));
  const legendPx = 24 * Math.ceil((names.size * 105) / width);
  const plotPx = rows === 1 ? Math.min(0.8 * width, columns > 1 ? 380 : 460) : rows * (columns > 1 ? 280 : 250);
  const [layout, traces] = [{ ...LAYOUT, width, height: plotPx + legendPx, annotations: [] }, []];
  Object.assign(layout, {
    margin: { l: 0, r: 0, t: legendPx, b: 0, autoexpand: false },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0, itemclick: false, itemdoubleclick: false },
    showlegend: true,
    hovermode: "closest",
    dragmode: false,
  });
  panels.forEach((panel, index) => {
    const [column, row, n] = [index % columns, Math.floor(index / columns), suffix(index)];
    const across = [column / columns + 54 / width, (column + 1) / columns - 12 / width];
    const upward = [1 - (row + 1) / rows + 44 / plotPx, 1 - row / rows - 28 / plotPx];
    const axes = { xaxis: `x${n}`, yaxis: `y${n}` };
    const [xTitle, yTitle] = panel.labels.map((text) => ({ text: literal(text), font: { size: 11 }, standoff: 4 }));
    const delays = [...panel.dots, ...panel.means].map((point) => point.x);
    const heights = [...panel.dots, ...panel.means].map((point) => point.y);
    const axis = { ...AXIS, fixedrange: true, tickfont: { size: 11 }, tickangle: 0, rangemode: panel.is_of_times ? "tozero" : "normal" };
    layout[`xaxis${n}`] = { ...axis, ...delayAxis(delays), domain: across, anchor: axes.yaxis, title: xTitle };
    layout[`yaxis${n}`] = { ...axis, ...(panel.is_of_times && delayAxis(heights)), domain: upward, anchor: axes.xaxis, title: yTitle };
    const paper = { xref: "paper", yref: "paper", showarrow: false };
    const letters = Math.floor((width / columns - 30) / 7.5);
    const chosen = shortened(panel.recommended.map(titleOf).join(", "), Math.floor(0.55 * letters));
    const title = `<b>${literal(shortened(panel.title, letters - chosen.length - 3))}</b>${chosen && `  ◯ ${literal(chosen)}`}`;
    layout.annotations.push({ ...paper, x: column / columns + 8 / width, y: upward[1], yshift: 5, xanchor: "left", yanchor: "bottom", text: title });
    if (!panel.means.length) {
      const middle = { x: total(across) / 2, y: total(upward) / 2, xanchor: "center" };
      layout.annotations.push({ ...paper, ...middle, text: "No values that can be compared" });
      Object.assign(layout[`xaxis${n}`], { showticklabels: false });
      Object.assign(layout[`yaxis${n}`], { showticklabels: false });
    }
    traces.push(...marks(panel, panel.dots, axes, { size: 6, opacity: 0.45 }));
    traces.push(...marks(panel, panel.means, axes, { size: 12, line: { width: 1, color: "#1b1f24" } }), rings(panel, axes));
  });
  const lastOfEach = new Map(traces.filter((trace) => trace.legendgroup).map((trace) => [trace.legendgroup, trace]));
  for (const trace of lastOfEach.values()) trace.showlegend = true;
  plot.querySelector("img")?.remove();
  plot.style.height = `${layout.height}px`;
  await Plotly.newPlot(plot, traces, layout, { ...CONFIG, responsive: false, displayModeBar: false });
  plot.on("plotly_click", ({ points }) => showCaption(points[0].customdata));
  showCaption();
}

function showView() {
  offer(byId("height"), view().heights.map(([panel]) => panel.labels[1]));
  byId("height").parentElement.hidden = view().heights.length < 2;
  return drawFigure();
}

offer(byId("view"), data.views.map((each) => each.title));
byId("view").parentElement.hidden = data.views.length < 2;
byId("view").onchange = showView;
byId("height").onchange = drawFigure;
for (const line of document.querySelectorAll(".line")) {
  line.ontoggle = () => {
    if (!line.open) return;
    byId("view").selectedIndex = data.views.findIndex((each) => each.answers.includes(Number(line.dataset.answer)));
    showView();
  };
}
await showView();
window.onresize = () => plot.clientWidth !== plot.layout.width && drawFigure();
document.body.dataset.ready = "";
