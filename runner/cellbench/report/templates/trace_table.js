// Lets a table of traces change its metric, sort, and open timelines.
const inWords = new Intl.Collator("en", { numeric: true }).compare;

function enliven(box, { algorithms, metrics }) {
  const [body, headings] = [box.querySelector("tbody"), [...box.querySelectorAll("thead th")]];
  const [rows, firstCell] = [[...body.rows], headings.length - algorithms.length];
  const positions = new Map(rows.map((row, position) => [row, position]));
  const metric = () => metrics[box.querySelector(".metric").selectedIndex];
  const cellsOf = (row) => metric().cells[positions.get(row)].map(([text, value, shade]) => ({ text, value, shade }));

  // The best of the row, or the recommended algorithm if the best was clicked.
  function rivalOf(row, own) {
    const values = cellsOf(row).map(({ value }) => value);
    const best = values.indexOf(Math[metric().lowest ? "min" : "max"](...values.filter((value) => value !== null)));
    return best === own || metric().lowest === null ? data.rows[row.dataset.row].recommended : algorithms[best];
  }

  function sort() {
    const column = headings.findIndex((heading) => heading.ariaSort);
    if (column < 0) return;
    const sign = headings[column].ariaSort === "ascending" ? 1 : -1;
    const keyOf = (row) => (column < firstCell ? row.cells[column].textContent : cellsOf(row)[column - firstCell].value);
    const order = (a, b) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (column < firstCell ? inWords(a, b) : a - b);
    };
    body.append(...rows.map((row) => [keyOf(row), row]).sort(([a], [b]) => order(a, b)).map(([, row]) => row));
  }

  function showMetric() {
    for (const row of rows) {
      cellsOf(row).forEach(({ text, shade }, index) => {
        const cell = row.cells[firstCell + index];
        (cell.firstElementChild ?? cell).textContent = text;
        cell.className = cell.className.replace(/shade-\w+/, `shade-${shade}`);
      });
    }
    box.querySelector(".legend").hidden = metric().lowest === null;
    sort();
  }

  const intoButton = (cell, onclick) => {
    const { textContent } = cell;
    cell.replaceChildren();
    add(cell, "button", { textContent, onclick });
  };
  for (const heading of headings) {
    intoButton(heading, () => {
      const next = heading.ariaSort === "ascending" ? "descending" : "ascending";
      for (const each of headings) each.ariaSort = each === heading ? next : null;
      sort();
    });
  }
  for (const row of rows) {
    algorithms.forEach((algorithm, index) => {
      const open = () => openTimeline(row.dataset.row, algorithm, rivalOf(row, index));
      if (hasTimeline(row.dataset.row, algorithm)) intoButton(row.cells[firstCell + index], open);
    });
  }
  for (const select of box.querySelectorAll("select")) select.disabled = false;
  box.querySelector(".metric").onchange = showMetric;
  box.querySelector(".setting")?.addEventListener("change", ({ target }) => {
    for (const row of rows) row.hidden = target.selectedIndex > 0 && row.dataset.setting !== target.value;
  });
  body.onkeydown = (event) => {
    const cell = event.target.closest("td");
    const shown = [...body.rows].filter((row) => !row.hidden);
    const beside = (step) => shown[shown.indexOf(cell.parentElement) + step]?.cells[cell.cellIndex];
    const next = { ArrowLeft: cell.previousElementSibling, ArrowRight: cell.nextElementSibling, ArrowUp: beside(-1), ArrowDown: beside(1) };
    if (!next[event.key]?.firstElementChild) return;
    event.preventDefault();
    next[event.key].firstElementChild.focus();
  };
}

document.querySelectorAll(".trace-table").forEach((box, index) => enliven(box, data.tables[index]));
const withoutTimeline = data.rows.length - Object.keys(timelines).length;
byId("timelines-left-out").hidden = !withoutTimeline;
byId("timelines-left-out").firstElementChild.textContent = withoutTimeline.toLocaleString("en");
document.querySelector(".scripted").hidden = withoutTimeline === data.rows.length;
