// What the page's scripts share. Names reach the page only as text, never as markup.
const byId = (id) => document.getElementById(id);

function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function offer(select, texts) {
  select.replaceChildren(...texts.map((text) => new Option(text)));
}

// Plotly reads some tags in every text, and %{…} in a template.
const literal = (text) => text.replace(/[&<>%$]/g, (letter) => `&#${letter.charCodeAt(0)};`);
const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);

add(document.head, "script", { textContent: await unpacked(byId("packed-plotly").textContent) });
const data = JSON.parse(await unpacked(byId("packed-data").textContent));
const styles = new Map(data.styles.map((style) => [style.algorithm, style]));
const titleOf = (algorithm) => styles.get(algorithm).title;
const legendName = (algorithm) => literal(shortened(titleOf(algorithm), 36));

const LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 12, color: "#1b1f24" },
  hoverlabel: { bgcolor: "#fff", font: { color: "#1b1f24" }, namelength: -1 },
};
const AXIS = { gridcolor: "#eceff2", linecolor: "#8c959f", showline: true, zeroline: false };
const CONFIG = { responsive: true, displaylogo: false, showTips: false };
// Plotly numbers its axes x, x2, x3 and so on.
const suffix = (index) => (index ? index + 1 : "");
