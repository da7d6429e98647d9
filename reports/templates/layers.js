// The plots of a model: each layer's error against its depth.
/* global element, drawn, shortNumber, printable, isFinding, byId, blocksOf, contentOf */

/**
 * @typedef {{depth: number, largest: number, fp16_overflows?: number}} LayerFacts
 * @typedef {{case: string, op: string, plugin: string, precision: string, verdict: string,
 *            node: string, layer: LayerFacts, max_abs?: number, expected?: object}} Layer
 */

const depthPlot = {width: 560, height: 205, left: 44, right: 548, top: 12, bottom: 180, least: -9};

/**
 * The largest error, as a share of the layer's largest value. A crash or a NaN has none.
 * @param {Layer} result
 */
function errorOf(result) {
  if (result.max_abs) return result.max_abs / result.layer.largest;
  return isFinding(result.verdict) ? Infinity : 0;
}

/** @param {number} error */
function heightOf(error) {
  const share = Math.min(Math.max(Math.log10(error) / depthPlot.least, 0), 1);
  return depthPlot.top + share * (depthPlot.bottom - depthPlot.top);
}

/** @param {number} count */
function depthAxes(count) {
  const marks = [];
  for (let power = 0; power >= depthPlot.least; power -= 3) {
    const y = heightOf(10 ** power);
    marks.push(drawn("path", {class: "axis", d: `M${depthPlot.left} ${y}H${depthPlot.right}`}),
      drawn("text", {x: depthPlot.left - 6, y: y + 4, "text-anchor": "end"}, power ? `1e${power}` : "1"));
  }
  const y = depthPlot.bottom + 19;
  return [...marks, drawn("text", {x: depthPlot.left, y}, "node 1"),
    drawn("text", {x: depthPlot.right, y, "text-anchor": "end"}, `node ${count}`)];
}

/**
 * @param {Layer} result
 * @param {number} x
 */
function layerMark(result, x) {
  const isWrong = isFinding(result.verdict);
  const tone = isWrong && !result.expected ? "wrong" : (result.verdict === "pass" ? "right" : "unsure");
  const error = errorOf(result);
  const size = Number.isFinite(error) ? `, error ${shortNumber(error)}` : "";
  const filters = {case: result.case, plugin: result.plugin, precision: result.precision};
  return drawn("a", {class: tone, href: "#" + new URLSearchParams(filters), tabindex: isWrong ? 0 : -1},
    drawn("title", {}, printable(`${result.node} (${result.op}): ${result.verdict}${size}`)),
    drawn("circle", {cx: x, cy: heightOf(error), r: isWrong ? 3.2 : 1.7}));
}

/**
 * @param {string} title
 * @param {Layer[]} layers
 * @param {number} count
 */
function layerPlot(title, layers, count) {
  /** @param {Layer} result */
  const xOf = (result) =>
    depthPlot.left + (result.layer.depth + 0.5) / count * (depthPlot.right - depthPlot.left);
  /**
   * @param {string} kind
   * @param {number} from
   * @param {Layer[]} marked
   */
  const rules = (kind, from, marked) => drawn("path",
    {class: kind, d: marked.map((result) => `M${xOf(result)} ${from}V${depthPlot.bottom + 7}`).join("")});
  const wrong = layers.filter((result) => isFinding(result.verdict) && !result.expected).slice(0, 1);
  const judged = layers.filter((result) => result.verdict !== "unsupported");
  return element("figure", {},
    element("figcaption", {}, title + (wrong.length > 0 ? `: first wrong at ${wrong[0].node}` : "")),
    drawn("svg", {class: "chart layer-plot", viewBox: `0 0 ${depthPlot.width} ${depthPlot.height}`,
      role: "group", "aria-label": "Error against depth"},
    ...depthAxes(count), rules("first-wrong", depthPlot.top, wrong),
    rules("overflow", depthPlot.bottom + 2, layers.filter((result) => result.layer.fp16_overflows)),
    judged.reduce((marks, result) => (marks.append(layerMark(result, xOf(result))), marks), drawn("g", {}))));
}

function showLayers() {
  /** @type {Map<string, Layer[]>} */
  const series = new Map();
  let count = 0;
  for (const result of blocksOf("layer").map(contentOf)) {
    const title = `${result.plugin}, ${result.precision}`;
    if (!series.has(title)) series.set(title, []);
    series.get(title)?.push(result);
    count = Math.max(count, result.layer.depth + 1);
  }
  if (series.size === 0) return;
  byId("layer-plots").append(
    element("p", {class: "legend"},
      "Each layer's largest error, as a share of its largest value. It is given the reference's activations, so errors do not add up. ",
      element("span", {class: "error-key"}, "● right"), element("span", {class: "bad"}, "● wrong"),
      element("span", {class: "gap"}, "● inconclusive or known"), element("span", {class: "gap"}, "╵ overflows fp16")),
    element("div", {class: "sweep-plots"}, ...[...series].map(([title, layers]) => layerPlot(title, layers, count))));
}

showLayers();
