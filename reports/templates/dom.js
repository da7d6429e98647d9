// Building the page. Text from cases and plugins only ever becomes text nodes.
/* exported element, drawn, shortNumber, byId, tableOf, linkTo, foldedAfter, blocksOf, contentOf */

/**
 * Spells out control characters, and those that reverse the text after them.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu,
    (odd) => "\\x" + odd.charCodeAt(0).toString(16).padStart(2, "0"));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.map((child) => (typeof child === "string" ? printable(child) : child)));
  return made;
}

/**
 * An element of a plot.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function drawn(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {number} value */
function shortNumber(value) {
  const rounded = Number(value.toPrecision(3));
  return Math.abs(rounded) >= 1e5 ? rounded.toExponential().replace("+", "") : String(rounded);
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} kind */
function blocksOf(kind) {
  return [...document.querySelectorAll("script." + kind)];
}

/** @param {Element} block */
function contentOf(block) {
  return JSON.parse(block.textContent ?? "");
}

/**
 * @param {string[]} heading
 * @param {(Node | string)[][]} rows
 */
function tableOf(heading, rows) {
  return element("table", {},
    element("tr", {}, ...heading.map((text) => element("th", {scope: "col"}, text))),
    ...rows.map((row) => element("tr", {}, ...row.map((cell) => element("td", {}, cell)))));
}

/**
 * A link to the results that these filters take.
 * @param {Record<string, string>} filters
 * @param {string} text
 */
function linkTo(filters, text) {
  return element("a", {href: "#" + new URLSearchParams(filters)}, text);
}

/**
 * The first few items, and the rest behind a click.
 * @template Item
 * @param {number} most
 * @param {Item[]} items
 * @param {string} noun
 * @param {(items: Item[]) => HTMLElement} viewOf
 */
function foldedAfter(most, items, noun, viewOf) {
  const rest = items.slice(most);
  if (rest.length <= 1) return viewOf(items);
  return element("div", {}, viewOf(items.slice(0, most)), element("details", {},
    element("summary", {}, `${rest.length} more ${noun}`), viewOf(rest)));
}
