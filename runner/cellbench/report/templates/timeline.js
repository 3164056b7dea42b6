// The timeline of one run, with the other algorithms' runs of the same repeat to compare.
const timelines = JSON.parse(byId("timelines").textContent);
const hasTimeline = (row, algorithm) => Boolean(timelines[row]?.algorithms.includes(algorithm));
const EVENTS = {
  drops: { name: "Drops", symbol: "x-thin", colour: "#b3261e" },
  retransmissions: { name: "Retransmissions", symbol: "line-ns", colour: "#57606a" },
  timeouts: { name: "Timeouts", symbol: "diamond", colour: "#1b1f24" },
};
const TCP_STATES = ["cwr", "recovery", "loss"];
const BBR_STATES = "STARTUP DRAIN REFILL PRE_UP GUARD POST_UP UP DOWN DOWN_SLIGHTLY CRUISE PROBE_RTT".split(" ");
const [PANEL_PX, LANE_PX, GAP_PX] = [140, 17, 26];
const charts = byId("charts");
let scene, compared, joinedSteps;

const focused = () => scene.lines[byId("focus").selectedIndex];
const total = (counts) => counts.reduce((sum, count) => sum + count, 0);
const isProbe = (column) => column.startsWith("probe_");
const labelOf = (column) => data.labels[column] ?? column;
const withUnit = (column) => (isProbe(column) ? "%{y}" : `%{y} ${labelOf(column).match(/\((.+)\)$/)[1]}`);

function withLists(columns) {
  return Object.fromEntries(Object.entries(columns).map(([name, text]) => [name, JSON.parse(text)]));
}

// A mean holds for the whole step that ends at its time.
function steps(times, values) {
  return { x: [0, ...times], y: [values[0], ...values], mode: "lines", line: { shape: "vh" } };
}

// How many steps of throughput to join, so that this stretch of time is not a blur.
function stepsToJoin([from, until]) {
  const stepsPerPx = (until - from) / scene.link.time_s[0] / charts.clientWidth;
  return stepsPerPx <= 1 / 4 ? 1 : ([2, 5, 10, 20, 50].find((size) => stepsPerPx / size <= 1 / 8) ?? 100);
}

function smoothed(times, rates) {
  if (joinedSteps === 1) return steps(times, rates);
  const [ends, means] = [[], []];
  for (let first = 0; first < times.length; first += joinedSteps) {
    const [own, start] = [times.slice(first, first + joinedSteps), times[first - 1] ?? 0];
    const amount = total(own.map((end, at) => rates[first + at] * (end - (own[at - 1] ?? start))));
    ends.push(own.at(-1));
    means.push(Number((amount / (own.at(-1) - start)).toPrecision(3)));
  }
  return steps(ends, means);
}

function curves(column, yaxis, isFirst) {
  const asMeans = { throughput_mbps: smoothed, queue_delay_ms: steps }[column];
  const lines = scene.lines.filter((line) => line.values[column]);
  lines.sort((a, b) => (a === focused()) - (b === focused()));
  return lines.map((line) => {
    const [{ time_s: times, [column]: values }, isFocused] = [line.values, line === focused()];
    const { colour: color, dashes } = styles.get(line.algorithm);
    const dash = isFocused ? "solid" : (dashes.length ? dashes : [4, 1]).map((each) => `${1.5 * each}px`).join();
    return {
      ...(asMeans ? asMeans(times, values) : { x: times, y: values, mode: "lines" }),
      line: { color, dash, width: isFocused ? 1.8 : 1.3, shape: asMeans ? "vh" : "linear" },
      yaxis,
      name: legendName(line.algorithm),
      hovertemplate: withUnit(column),
      meta: { algorithm: line.algorithm, column },
      legendgroup: `line ${scene.lines.indexOf(line)}`,
      legendrank: scene.lines.indexOf(line),
      showlegend: isFirst,
      visible: isFocused || compared.has(line.algorithm) || "legendonly",
    };
  });
}

function background() {
  const { time_s: times, others_mbps: others } = focused().values;
  const capacity = smoothed(scene.link.time_s, scene.link.capacity_mbps);
  const hovertemplate = withUnit("throughput_mbps");
  const shade = { fill: "tozeroy", fillcolor: "#e1e4e8", line: { shape: "vh", width: 0, color: "#999" } };
  const traces = [{ ...capacity, ...shade, name: "Capacity", hovertemplate }];
  if (others) {
    const line = { shape: "vh", width: 1.1, color: "#1b1f24" };
    traces.push({ ...smoothed(times, others), line, name: "The other flows", hovertemplate });
  }
  return traces;
}

// A row for each state that the run was seen in, and for each kind of event that was recorded.
function lanes(yaxis) {
  const { states, values, algorithm } = focused();
  const edges = [0, ...values.time_s];
  const bars = [...BBR_STATES, ...TCP_STATES].filter((state) => states[state]).map((state) => {
    const [isOfTcp, x] = [TCP_STATES.includes(state), []];
    states[state].forEach((step, index) => x.push(edges[step], ...(index % 2 ? [null] : [])));
    const line = { width: 10, color: isOfTcp ? "#8c959f" : styles.get(algorithm).colour };
    return { x, line, mode: "lines", name: isOfTcp ? `TCP: ${state}` : state, hoverinfo: "skip" };
  });
  const marks = Object.entries(EVENTS).filter(([column]) => values[column]).map(([column, event]) => {
    const at = [...values[column].keys()].filter((step) => values[column][step]);
    return {
      x: at.map((step) => values.time_s[step]),
      customdata: at.map((step) => values[column][step]),
      mode: "markers",
      marker: { symbol: event.symbol, size: 7, color: event.colour, line: { width: 1.3, color: event.colour } },
      name: event.name,
      hovertemplate: "%{customdata} in the step to %{x} s",
      cliponaxis: false,
    };
  });
  return [...bars, ...marks].map((lane, index) => ({ ...lane, y: lane.x.map(() => index), yaxis, showlegend: false }));
}

// Plotly would keep the scale of the whole run, in which one spike can flatten all else.
function fitHeights() {
  const [from, until] = charts.layout.xaxis.range;
  const [lowest, highest] = [{}, {}];
  for (const { x, y, yaxis = "y", visible, hoverinfo, customdata } of charts.data) {
    if (visible === "legendonly" || hoverinfo || customdata) continue;
    const inView = y.filter((_, at) => x[at] >= from && (x[at - 1] ?? 0) <= until);
    highest[yaxis] = Math.max(highest[yaxis] ?? 0, ...inView);
    lowest[yaxis] = Math.min(lowest[yaxis] ?? 0, ...inView); // a probe may be negative
  }
  const rangeOf = (axis) => [1.05 * lowest[axis], 1.05 * (highest[axis] || Number(!lowest[axis]))];
  const ranges = Object.keys(highest).map((axis) => [axis.replace("y", "yaxis"), rangeOf(axis)]);
  const linear = ranges.filter(([axis]) => charts.layout[axis].type === "linear");
  return Plotly.relayout(charts, Object.fromEntries(linear.map(([axis, range]) => [`${axis}.range`, range])));
}

function timeInView() {
  const [from, until] = charts.layout.xaxis.range;
  return [Math.max(from, 0), Math.min(until, scene.link.time_s.at(-1))];
}

async function drawTimeline(range = [0, scene.link.time_s.at(-1)]) {
  joinedSteps = stepsToJoin(range);
  const columns = ["throughput_mbps", "queue_delay_ms", byId("internal").value].filter(Boolean);
  const rows = lanes(`y${suffix(columns.length)}`);
  const heights = [...columns.map(() => PANEL_PX), LANE_PX * rows.length];
  const titles = [...columns.map(labelOf), `States and events of ${legendName(focused().algorithm)}`];
  if (joinedSteps > 1) titles[0] += ` over ${Number((joinedSteps * scene.link.time_s[0]).toPrecision(6))} s`;
  const [plotPx, endS, isNarrow] = [total(heights) + GAP_PX * heights.length, scene.link.time_s.at(-1), charts.clientWidth < 600];
  const legendPx = 20 * Math.ceil(((scene.lines.length + 2) * 120) / Math.max(charts.clientWidth - 100, 240));
  const layout = {
    ...LAYOUT,
    height: plotPx + legendPx + 70,
    margin: { l: isNarrow ? 92 : 112, r: 10, t: legendPx + 30, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0, itemdoubleclick: false },
    hovermode: "x unified",
    hoversubplots: "axis",
    xaxis: { ...AXIS, title: { text: "Time (s)" }, anchor: `y${suffix(columns.length)}`, range, minallowed: 0, maxallowed: endS },
    annotations: [],
  };
  heights.forEach((height, index) => {
    const top = 1 - (total(heights.slice(0, index)) + GAP_PX * (index + 1)) / plotPx;
    const type = columns[index] === "queue_delay_ms" && byId("logarithmic").checked ? "log" : "linear";
    layout[`yaxis${suffix(index)}`] = { ...AXIS, type, fixedrange: true, domain: [Math.max(0, top - height / plotPx), top] };
    const place = { xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom" };
    layout.annotations.push({ ...place, text: `<b>${titles[index]}</b>`, showarrow: false });
  });
  Object.assign(layout[`yaxis${suffix(columns.length)}`], {
    tickvals: [...rows.keys()],
    ticktext: rows.map((lane) => lane.name),
    tickfont: { size: isNarrow ? 10 : 11 },
    range: [rows.length - 0.5, -0.5],
  });
  const traces = [...background(), ...columns.flatMap((column, index) => curves(column, `y${suffix(index)}`, !index)), ...rows];
  const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]];
  charts.style.height = `${layout.height}px`;
  await Plotly.newPlot(charts, traces, layout, { ...CONFIG, displayModeBar: true, modeBarButtons: buttons, doubleClick: "autosize" });
  charts.on("plotly_relayout", (changes) => {
    if (!Object.keys(changes).some((key) => key.startsWith("xaxis"))) return;
    if (stepsToJoin(timeInView()) === joinedSteps) fitHeights();
    else setTimeout(drawTimeline, 0, timeInView()); // once Plotly has finished with this event
  });
  charts.on("plotly_restyle", () => {
    const others = charts.data.filter((trace) => trace.meta && trace.visible === true);
    compared = new Set(others.map((trace) => trace.meta.algorithm));
    fitHeights();
  });
  await fitHeights();
  const missing = Object.keys(EVENTS).filter((column) => !focused().values[column]);
  const notes = [missing.length && `Not recorded for this run: ${missing.join(", ")}.`, focused().caution && `Caution: ${focused().caution}.`];
  byId("timeline-caution").textContent = notes.filter(Boolean).join(" ");
}

function showTotals() {
  byId("totals").replaceChildren();
  const head = add(byId("totals"), "tr");
  const names = [...data.totals.map((column) => data.labels[column]), "All drops", "All timeouts"];
  add(head, "th", { textContent: "In this repeat" });
  for (const textContent of names) add(head, "th", { textContent, className: "number" });
  for (const { algorithm, totals, values } of scene.lines) {
    const row = add(byId("totals"), "tr");
    const counts = [values.drops, values.timeouts].map((each) => (each ? total(each) : "–"));
    add(row, "td", { textContent: titleOf(algorithm) });
    for (const textContent of [...totals, ...counts]) add(row, "td", { textContent, className: "number" });
  }
}

// The usual internals, after any probes of these runs. The choice stays if they have it too.
function offerInternals() {
  const [menu, chosen] = [byId("internal"), byId("internal").value];
  const probes = new Set(scene.lines.flatMap((line) => Object.keys(line.values)).filter(isProbe));
  const columns = [...probes, ...data.internals];
  menu.replaceChildren(menu.options[0], ...columns.map((column) => new Option(labelOf(column), column)));
  menu.value = columns.includes(chosen) ? chosen : "";
}

async function openTimeline(row, algorithm, rival, why = "") {
  scene = JSON.parse(await unpacked(timelines[row].packed));
  scene.link = withLists(scene.link);
  for (const line of scene.lines) line.values = withLists(line.values);
  compared = new Set([algorithm, rival]);
  offer(byId("focus"), scene.lines.map((line) => titleOf(line.algorithm)));
  byId("focus").selectedIndex = scene.lines.findIndex((line) => line.algorithm === algorithm);
  byId("timeline-title").textContent = data.rows[row].title;
  byId("timeline-why").textContent = why;
  byId("timeline-note").textContent = scene.note;
  offerInternals();
  showTotals();
  byId("timeline").showModal();
  await drawTimeline();
}

for (const id of ["focus", "internal", "logarithmic"]) byId(id).onchange = () => drawTimeline(timeInView());
byId("whole-run").onclick = () => drawTimeline();
byId("timeline").onclose = () => Plotly.purge(charts);
for (const button of document.querySelectorAll(".worst")) {
  const { row, rival, sentence } = button.dataset;
  button.hidden = !hasTimeline(row, data.rows[row].recommended);
  button.onclick = () => openTimeline(row, data.rows[row].recommended, rival, sentence);
}
