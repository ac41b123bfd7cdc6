// Draws the SVG's frames anew with flame.js, in the measures that flame_svg.c declares before it.
// Names reach the page through textContent alone, so they stay text.

const KINDS = ["", "inlined", "kernel", ""], SEARCH_WIDTH = 220, LEAST_PAGE_WIDTH = 700;

const byId = id => document.getElementById(id), page = byId("frames").ownerSVGElement;
const labels = byId("labels").textContent.split("\n").map(line => ({kind: KINDS[line[0]], name: line.slice(1)}));
const numbers = JSON.parse(byId("numbers").textContent), stride = hasBase ? 8 : 6, size = numbers.length / stride;
const parents = new Int32Array(size), funcs = new Int32Array(size), totals = new Float64Array(size);
const firstChild = new Int32Array(size), nextSibling = new Int32Array(size);
for (let node = size - 1, at = node * stride; node > 0; node--, at -= stride) {
  nextSibling[node] = firstChild[parents[node] = node - numbers[at]];
  firstChild[parents[node]] = node;
  funcs[node] = numbers[at + 1];
  totals[node] = numbers[at + 4];
}

/** @returns {Frame} */
function frameAt(node, above) {
  const [, func, colour, gap, total, self, baseTotal, baseSelf] = numbers.slice(node * stride, (node + 1) * stride);
  return {node, above, depth: above ? above.depth + 1 : 0, func, colour, gap, total, self, baseTotal, baseSelf};
}

function below(frame) {
  const frames = [];
  for (let node = firstChild[frame.node]; node; node = nextSibling[node])
    frames.push(frameAt(node, frame));
  return frames;
}

function add(parent, tag, attributes, text = "", space = page.namespaceURI) {
  const element = parent.appendChild(document.createElementNS(space, tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return Object.assign(element, {textContent: text});
}

const reset = add(page, "text", {id: "reset", x: margin, y: 24}, "Reset zoom");
const matched = add(page, "text", {id: "matched", y: 50}), details = add(page, "text", {id: "details", x: margin});
const searchBox = add(page, "foreignObject", {y: 8, width: SEARCH_WIDTH, height: 24});
const searchAttributes = {
  id: "search",
  type: "search",
  placeholder: "Search (Ctrl-F)",
  "aria-label": "Search"
};
const search = add(searchBox, "input", searchAttributes, "", "http://www.w3.org/1999/xhtml");
const root = frameAt(0, null), amount = new Intl.NumberFormat("en-US", {maximumFractionDigits: 9}).format;
const percent = weight => (100 * weight / root.total).toFixed(2) + "%", unit = byId("unit").textContent;
const change = weight => (weight < 0 ? "" : "+") + percent(weight);
let zoomed = root, matches = null, height = Number(page.getAttribute("height"));

/** @param {Box} box */
function paint(parent, {frame, x, width, isCaller}) {
  const {depth, func, total, self} = frame, {name, kind} = labels[func], label = frameLabel(name, width, letter);
  const y = inverted ? head + depth * row : height - foot - (depth + 1) * row;
  const changes = hasBase ? `; change ${change(total - frame.baseTotal)}, self ${change(self - frame.baseSelf)}` : "";
  const text =
      `${name}${kind && ` [${kind}]`} (${amount(total)} ${unit}, ${percent(total)}; self ${percent(self)}${changes})`;
  const group = add(parent, "g", {class: `${kind} ${isCaller ? "caller" : ""} ${matches?.[func] ? "match" : ""}`});
  add(group, "title", {}, text);
  add(group, "rect", {x: margin + x, y, width, height: row - 1, class: "c" + frame.colour});
  if (label)
    add(group, "text", {x: margin + x + 3, y: y + row - 5}, label);
  Object.assign(group, {onclick: () => draw(frame), onmouseover: () => details.textContent = text});
}

function draw(frame) {
  const width = Math.max(LEAST_PAGE_WIDTH, innerWidth - 16);
  const rows = layFlame(zoomed = frame, {below, sizeOf: each => each.total}, width - 2 * margin, leastWidth);
  // The page never shrinks, so that frames stay under the pointer.
  height = Math.max(height, head + rows.length * row + foot);
  for (const [name, value] of Object.entries({width, height, viewBox: `0 0 ${width} ${height}`}))
    page.setAttribute(name, value);
  searchBox.setAttribute("x", width - margin - SEARCH_WIDTH);
  matched.setAttribute("x", width - margin);
  details.setAttribute("y", height - 12);
  reset.classList.toggle("hidden", !zoomed.above);
  const groups = document.createDocumentFragment();
  rows.flat().forEach(box => paint(groups, box));
  byId("frames").replaceChildren(groups);
}

function find(frame) {
  const pattern = patternOf(search.value);
  matches = pattern && Uint8Array.from(labels, ({name}, func) => func > 0 && pattern.test(name));
  const weight = matches && matchedWeight({size, parent: parents, func: funcs}, totals, matches);
  matched.textContent = matches ? "Matched: " + percent(weight) : "";
  draw(frame);
}

byId("frames").onmouseout = () => details.textContent = "";
reset.onclick = () => draw(root);
search.oninput = () => find(zoomed);
addEventListener("resize", () => draw(zoomed));
addEventListener("keydown", event => {
  if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape") {
    search.value = "";
    find(root);
  }
});
draw(root);
