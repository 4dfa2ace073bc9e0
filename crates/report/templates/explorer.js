// The table of the cases, to sort, filter and choose from. Users' text only ever goes into `textContent`.

/** @typedef {Object} Case
 * @property {string[]} cells Its number and its label come first.
 * @property {string} sentence
 * @property {string[]} words Of its label and its verdict, once they are needed.
 * @property {Record<string, Lines>} curves */
/** @typedef {Object} Data
 * @property {string[]} headings
 * @property {string} unit
 * @property {number[]} checkpoints
 * @property {Case[]} cases */

const ROWS_AT_A_TIME = 100;

/** @type {(selector: string) => any} */
const find = (selector) => document.querySelector(selector);
/** @type {Data} */
const data = JSON.parse(find("#data").textContent);
const verdictColumn = data.headings.indexOf("verdict");
const view = { column: 0, direction: 1, rows: ROWS_AT_A_TIME, chosen: data.cases[0] };
const collator = new Intl.Collator("en", { numeric: true });

/** @type {(one: Case, other: Case) => number} Blanks come last either way. */
function order(one, other) {
  const [a, b] = [one.cells[view.column], other.cells[view.column]];
  if (!a || !b) return Number(!a) - Number(!b);
  const [x, y] = [a, b].map((cell) => (view.column === 1 ? NaN : parseFloat(cell.replace("∞", "Infinity"))));
  return view.direction * (Number.isNaN(x) || Number.isNaN(y) ? collator.compare(a, b) : Math.sign(x - y) || 0);
}

/** @type {(text: string) => string[]} Its words, of which `step = 0.10` is the one word `step=0.1`. */
function words(text) {
  const written = text.toLowerCase().replace(/\s*=\s*/g, "=").split(/[\s(),]+/).filter(Boolean);
  return written.map((word) => word.replace(/=([-+.\de]+)$/, (_, number) => `=${Number(number)}`));
}

/** @type {() => Case[]} A word that some case has must match whole, so that `td` is not `tdc`. */
function matching() {
  const verdict = find("#verdicts").value;
  let cases = data.cases.filter(({ cells }) => !verdict || cells[verdictColumn] === verdict);
  for (const wanted of words(find("#filter").value)) {
    for (const entry of data.cases) entry.words ??= words(`${entry.cells[1]} ${entry.cells[verdictColumn] ?? ""}`);
    /** @type {(entry: Case) => boolean} */
    const hasWhole = (entry) => entry.words.some((word) => word === wanted || word.endsWith(`.${wanted}`));
    const isWhole = /=./.test(wanted) || data.cases.some(hasWhole);
    cases = cases.filter(isWhole ? hasWhole : (entry) => entry.words.some((word) => word.includes(wanted)));
  }
  return cases;
}

function showTable() {
  const [cases, body] = [matching().sort(order), find("#explorer tbody")];
  body.replaceChildren();
  for (const entry of cases.slice(0, view.rows)) {
    const row = body.insertRow();
    for (const text of entry.cells) {
      const isBad = ["diverges", "step-too-large"].includes(text);
      Object.assign(row.insertCell(), { textContent: text, className: isBad ? "bad" : "" });
    }
    row.tabIndex = 0;
    row.ariaSelected = entry === view.chosen;
    row.onclick = () => {
      for (const other of body.rows) other.ariaSelected = other === row;
      choose(entry);
    };
    row.onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter") row.click();
    };
  }
  find("#count").textContent = `${cases.length} of ${data.cases.length} cases`;
  find("#more").hidden = cases.length <= view.rows;
}

/** @param {Case} entry */
function choose(entry) {
  view.chosen = entry;
  const [names, before] = [Object.keys(entry.curves), find("#curve").value];
  find("#chosen").textContent = `Case ${entry.cells[0]}, ${entry.cells[1]}:`;
  find("#sentence").textContent = entry.sentence;
  find("#curves").hidden = !names.length;
  find("#curve").replaceChildren(...names.map((name) => new Option(name, name, false, name === before)));
  showCurve();
}

function showCurve() {
  const name = find("#curve").value;
  if (!name) return;
  const lines = view.chosen.curves[name];
  find("#log-y").disabled = !lines.median.some((value) => value !== null && value > 0);
  const isLogUp = find("#log-y").checked && !find("#log-y").disabled;
  drawChart(find("#chart"), find("#readout"), data.checkpoints, lines, [data.unit, name], [find("#log-x").checked, isLogUp]);
}

function start() {
  const headings = find("#explorer thead tr");
  data.headings.forEach((text, column) => {
    const heading = headings.appendChild(document.createElement("th"));
    const button = Object.assign(heading.appendChild(document.createElement("button")), { textContent: text });
    button.onclick = () => {
      Object.assign(view, { column, direction: view.column === column ? -view.direction : 1 });
      for (const other of headings.cells) other.ariaSort = "none";
      heading.ariaSort = view.direction > 0 ? "ascending" : "descending";
      showTable();
    };
  });
  find("#verdicts").hidden = verdictColumn < 0;
  for (const verdict of new Set(data.cases.map(({ cells }) => cells[verdictColumn]))) find("#verdicts").add(new Option(verdict));
  find("#filter").oninput = find("#verdicts").onchange = showTable;
  find("#more").onclick = () => {
    view.rows *= 4;
    showTable();
  };
  find("#curve").onchange = find("#log-x").onchange = find("#log-y").onchange = window.onresize = showCurve;
  find("#all-cases").hidden = true;
  find("#explorer").hidden = false;
  showTable();
  choose(view.chosen);
}

if (data.cases.length) start();
