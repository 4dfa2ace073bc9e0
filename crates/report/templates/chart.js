// One case's curve, on axes that the reader can switch. A null is a value that is not finite.

/** @typedef {(number | null)[]} Curve */
/** @typedef {Object} Lines
 * @property {Curve} median
 * @property {[Curve, Curve]} [band] From 10% to 90% of the runs.
 * @property {Curve} [prediction] Along the mean ODE. */
/** @typedef {Object} Scale
 * @property {(value: number | null) => number} place In pixels; NaN if it cannot be shown.
 * @property {number[]} ticks */

const MARGIN = { left: 64, right: 24, top: 10, bottom: 42 };

/** @type {(value: number | null | undefined) => string} */
function short(value) {
  if (value === null || value === undefined) return "not finite";
  const rounded = Number(value.toPrecision(4));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
  return isPlain ? String(rounded) : rounded.toExponential().replace("+", "");
}

/** @type {(values: Curve, isLog: boolean, from: number, to: number) => Scale} */
function scale(values, isLog, from, to) {
  /** @type {(value: number | null) => number} */
  const position = (value) => (value === null || (isLog && value <= 0) ? NaN : isLog ? Math.log10(value) : value);
  const positions = values.map(position).filter(Number.isFinite);
  let [low, high] = positions.length ? [Math.min(...positions), Math.max(...positions)] : [0, 1];
  if (high - low <= 1e-9 * Math.abs(high)) {
    const margin = 0.05 * Math.abs(high) || 1;
    [low, high] = [low - margin, high + margin];
  }
  const byDecades = isLog && high - low >= 2;
  const [first, last] = isLog && !byDecades ? [10 ** low, 10 ** high] : [low, high];
  const rough = Math.max((last - first) / 6, byDecades ? 1 : 0);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((multiple) => multiple * unit >= rough) ?? 10);
  const ticks = [];
  for (let count = Math.ceil(first / step); count * step <= last; count++) {
    ticks.push(byDecades ? 10 ** (count * step) : count * step);
  }
  return { ticks, place: (value) => from + ((position(value) - low) / (high - low)) * (to - from) };
}

/** @type {(parent: Element, tag: string, attributes: Record<string, string | number>, text?: string) => Element} */
function draw(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * @param {SVGElement} svg
 * @param {HTMLElement} readout Gets the values under the pointer.
 * @param {number[]} checkpoints
 * @param {Lines} lines
 * @param {[string, string]} labels
 * @param {[boolean, boolean]} areLog
 */
function drawChart(svg, readout, checkpoints, lines, labels, areLog) {
  const width = svg.clientWidth || 640;
  const height = Math.min(320, 0.75 * width);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = scale(checkpoints, areLog[0], MARGIN.left, right);
  const y = scale([lines.median, ...(lines.band ?? [])].flat(), areLog[1], bottom, MARGIN.top);
  svg.replaceChildren();
  svg.setAttribute("height", String(height));
  for (const tick of x.ticks) {
    draw(svg, "path", { d: `M${x.place(tick)} ${MARGIN.top}V${bottom}`, stroke: "#e6e6e6" });
    draw(svg, "text", { x: x.place(tick), y: bottom + 16, "text-anchor": "middle" }, short(tick));
  }
  for (const tick of y.ticks) {
    draw(svg, "path", { d: `M${MARGIN.left} ${y.place(tick)}H${right}`, stroke: "#e6e6e6" });
    draw(svg, "text", { x: MARGIN.left - 6, y: y.place(tick) + 4, "text-anchor": "end" }, short(tick));
  }
  draw(svg, "text", { x: (MARGIN.left + right) / 2, y: height - 6, "text-anchor": "middle" }, labels[0]);
  draw(svg, "text", { transform: `translate(12 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, labels[1]);

  /** @type {(curve?: Curve) => string[]} */
  const points = (curve = []) =>
    curve
      .map((value, index) => [x.place(checkpoints[index]), y.place(value)])
      .filter((point) => point.every(Number.isFinite))
      .map(([across, up]) => `${across},${Math.max(-1e4, Math.min(up, 1e4))}`);
  // An inner svg clips what it holds.
  const frame = draw(svg, "svg", { width: right + 4, height: bottom + 4, fill: "none" });
  const band = [...points(lines.band?.[0]), ...points(lines.band?.[1]).reverse()];
  draw(frame, "polygon", { points: band.join(" "), fill: "#0072b2", opacity: 0.18 });
  draw(frame, "polyline", { id: "median", points: points(lines.median).join(" "), stroke: "#0072b2", "stroke-width": 2 });
  draw(frame, "polyline", { points: points(lines.prediction).join(" "), stroke: "#141414", "stroke-dasharray": "6 3" });
  const cursor = draw(svg, "path", { stroke: "#555" });

  const parts = ["The median", lines.band && "10% to 90% of the runs", lines.prediction && "the mean ODE, dashed"];
  readout.textContent = `${parts.filter(Boolean).join("; ")}. Point at it to read values.`;
  svg.onpointerdown = svg.onpointermove = (event) => {
    const across = event.clientX - svg.getBoundingClientRect().left;
    const gaps = checkpoints.map((at) => Math.abs(x.place(at) - across)).map((gap) => (gap >= 0 ? gap : Infinity));
    const index = gaps.indexOf(Math.min(...gaps));
    cursor.setAttribute("d", `M${x.place(checkpoints[index]) || 0} ${MARGIN.top}V${bottom}`);
    const values = [`At ${checkpoints[index]} ${labels[0]}: median ${short(lines.median[index])}`];
    if (lines.band) values.push(`80% of the runs from ${lines.band.map((edge) => short(edge[index])).join(" to ")}`);
    if (lines.prediction?.[index] !== undefined) values.push(`mean ODE ${short(lines.prediction[index])}`);
    readout.textContent = values.join("; ");
  };
}
