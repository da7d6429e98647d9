// The plots of sweeps: the error in ulps against the input, with the allowance.
/* global element, drawn, shortNumber, byId, blocksOf, contentOf */

/**
 * @typedef {{error: number, input: number | string}} SweepPoint
 * @typedef {{max_ulp?: SweepPoint, exponents: number[], ulp: (number | null)[],
 *            allowed: (number | null)[], states: string}} Sweep
 * @typedef {{case: string, plugin: string, precision: string, verdict: string, sweep: Sweep}} Swept
 */

const plot = {width: 560, height: 205, left: 44, right: 552, top: 8, bottom: 180, least: 0.01};

/** @type {Record<string, string>} */
const binWords = {n: "no finite result", c: "checked", u: "not all checked", w: "wrong results"};

/**
 * @param {Sweep} sweep
 * @param {number} bin
 */
function binText(sweep, bin) {
  const outwards = bin - (sweep.exponents.length - 1);
  const ends = [Math.abs(outwards) - 1, Math.abs(outwards)].map(
    (edge) => Math.sign(outwards) * 2 ** sweep.exponents[edge]).sort((a, b) => a - b);
  const where = outwards === 0 ? "x = 0" : `x from ${ends.map(shortNumber).join(" to ")}`;
  const [error, allowed] = [sweep.ulp[bin], sweep.allowed[bin]];
  const size = error === null || allowed === null ? ""
    : `${shortNumber(error)} ulp, allowed ${shortNumber(allowed)}, `;
  return `${where}: ${size}${binWords[sweep.states[bin]]}`;
}

/**
 * The power of ten at the top. The allowance of subnormal results is huge, and may leave the plot.
 * @param {Sweep} sweep
 */
function topPower(sweep) {
  const allowed = sweep.allowed.flatMap((each) => each ?? []).sort((a, b) => a - b);
  const usual = allowed[allowed.length >> 1] ?? 0;
  return Math.ceil(Math.log10(Math.max(2 * usual, 2, ...sweep.ulp.map((each) => each ?? 0))));
}

/** @param {Sweep} sweep */
function scalesOf(sweep) {
  const [low, high] = [Math.log10(plot.least), topPower(sweep)];
  const step = (plot.right - plot.left) / sweep.states.length;
  /** @param {number} ulp */
  const share = (ulp) => Math.min((Math.log10(Math.max(ulp, plot.least)) - low) / (high - low), 1);
  return {
    low, high, step,
    /** @param {number} bin */
    x: (bin) => plot.left + bin * step,
    /** @param {number} ulp */
    y: (ulp) => plot.bottom - share(ulp) * (plot.bottom - plot.top),
  };
}

/** @typedef {ReturnType<typeof scalesOf>} Scales */

/** @param {Scales} scales */
function errorAxis(scales) {
  const marks = [];
  const every = Math.ceil((scales.high - scales.low) / 6);
  for (let power = Math.ceil(scales.low / every) * every; power <= scales.high; power += every) {
    const y = scales.y(10 ** power);
    marks.push(drawn("path", {class: "axis", d: `M${plot.left} ${y}H${plot.right}`}),
      drawn("text", {x: plot.left - 4, y: y + 4, "text-anchor": "end"}, shortNumber(10 ** power)));
  }
  return marks;
}

/**
 * @param {Sweep} sweep
 * @param {Scales} scales
 */
function inputAxis(sweep, scales) {
  const middle = sweep.exponents.length - 1;
  /** @type {[number, string][]} */
  const ticks = [[middle + 0.5, "0"]];
  /** @type {[number, string][]} */
  const named = [[-16, "2⁻¹⁶"], [-4, "1/16"], [0, "1"], [4, "16"], [16, "2¹⁶"]];
  for (const [exponent, text] of named) {
    const edge = sweep.exponents.indexOf(exponent);
    if (edge >= 0) ticks.push([middle + 1 + edge, text], [middle - edge, "−" + text]);
  }
  return ticks.flatMap(([bin, text]) => {
    const x = scales.x(bin);
    const anchor = x > plot.right - 8 ? "end" : "middle";
    return [drawn("path", {class: "axis", d: `M${x} ${plot.top}V${plot.bottom + 4}`}),
      drawn("text", {x, y: plot.bottom + 17, "text-anchor": anchor}, text)];
  });
}

/**
 * @param {Sweep} sweep
 * @param {Scales} scales
 */
function allowanceLine(sweep, scales) {
  const steps = sweep.allowed.map((allowed, bin) => {
    if (allowed === null) return "";
    const joins = bin > 0 && sweep.allowed[bin - 1] !== null;
    return `${joins ? "L" : "M"}${scales.x(bin)} ${scales.y(allowed)}H${scales.x(bin + 1)}`;
  });
  return drawn("path", {class: "allowance", d: steps.join("")});
}

/**
 * The whole height of a bin shows its state, and tells its figures to the pointer.
 * @param {Sweep} sweep
 * @param {Scales} scales
 * @param {number} bin
 */
function binView(sweep, scales, bin) {
  const view = drawn("g", {class: "bin-" + sweep.states[bin]}, drawn("title", {}, binText(sweep, bin)),
    drawn("rect", {x: scales.x(bin), y: plot.top, width: scales.step, height: plot.bottom - plot.top}));
  const error = sweep.ulp[bin];
  if (error !== null) view.append(drawn("circle", {cx: scales.x(bin + 0.5), cy: scales.y(error), r: 1.7}));
  return view;
}

/** @param {Swept} result */
function sweepPlot(result) {
  const sweep = result.sweep;
  const scales = scalesOf(sweep);
  const worst = sweep.max_ulp?.error
    ? `at most ${shortNumber(sweep.max_ulp.error)} ulp, at x = ${Number(sweep.max_ulp.input).toPrecision(5)}`
    : (sweep.max_ulp ? "exact" : "no finite error");
  const caption = `${result.plugin}, ${result.precision}: ${result.verdict}, ${worst}`;
  return element("figure", {}, element("figcaption", {}, caption),
    drawn("svg", {class: "chart sweep-plot", viewBox: `0 0 ${plot.width} ${plot.height}`,
      role: "img", "aria-label": "Error in ulps against the input"},
    ...errorAxis(scales), ...inputAxis(sweep, scales), allowanceLine(sweep, scales),
    ...sweep.ulp.map((_, bin) => binView(sweep, scales, bin))));
}

/**
 * The plots of one case, drawn when it is opened.
 * @param {Swept[]} swept
 * @param {boolean} isOpen
 */
function sweepView(swept, isOpen) {
  const verdicts = [...new Set(swept.map((result) => result.verdict))].sort();
  const tone = verdicts.every((verdict) => verdict === "pass") ? "good"
    : (verdicts.every((verdict) => ["pass", "inconclusive"].includes(verdict)) ? "gap" : "bad");
  const view = element("details", {}, element("summary", {},
    element("b", {class: tone}, verdicts.join(", ")), " ", swept[0].case));
  const fill = () => view.children.length === 1 &&
    view.append(element("div", {class: "sweep-plots"}, ...swept.map(sweepPlot)));
  view.ontoggle = fill;
  view.open = isOpen;
  if (isOpen) fill();
  return view;
}

function showSweeps() {
  /** @type {Map<string, Swept[]>} */
  const byCase = new Map();
  for (const result of blocksOf("sweep").map(contentOf))
    byCase.set(result.case, [...byCase.get(result.case) ?? [], result]);
  if (byCase.size === 0) return;
  byId("sweep-plots").append(
    element("p", {class: "legend"}, "The largest error in ulps, for each range of the input. Smaller ones lie on the floor. ",
      element("span", {class: "error-key"}, "● error"), element("span", {}, "— allowance"),
      element("span", {class: "bad"}, "▮ wrong results"),
      element("span", {class: "gap"}, "▮ not all checked"), element("span", {}, "▮ no finite result")),
    ...[...byCase.values()].map((swept) => sweepView(swept, byCase.size <= 2)));
}

showSweeps();
