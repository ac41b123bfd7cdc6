// Elements and figures. The profiled program's text only ever becomes text nodes, or is painted.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
const byId = id => document.getElementById(id);

/**
 * Spells out control characters: they would be invisible, or would reorder the text around them.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/[\0-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, character => {
    const code = character.charCodeAt(0).toString(16);
    return code.length > 2 ? "\\u" + code : "\\x" + code.padStart(2, "0");
  });
}

/**
 * @param {string} tag
 * @param {object} properties
 * @param {...(Node|string|(Node|string)[])} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat())
    made.append(child);
  return made;
}

/**
 * Gives an element the children that are wanted, but keeps those that it has where it can: the browser takes much longer
 * to lay out new ones. So a handler must not rely on the element that it was made for.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function patchChildren(parent, wanted) {
  while (parent.childNodes.length > wanted.length)
    parent.lastChild.remove();
  let next = parent.firstChild;
  for (const fresh of wanted) {
    const old = next;
    next = old?.nextSibling;
    if (!old)
      parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName)
      old.replaceWith(fresh);
    else if (old instanceof Element)
      patchElement(old, fresh);
    else if (old.data !== fresh.data)
      old.data = fresh.data;
  }
}

function patchElement(old, fresh) {
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name))
      old.removeAttribute(name);
  for (const name of fresh.getAttributeNames())
    if (old.getAttribute(name) !== fresh.getAttribute(name))
      old.setAttribute(name, fresh.getAttribute(name));
  for (const handler of ["onclick", "ondblclick", "onkeydown"])
    if (old[handler] !== fresh[handler])
      old[handler] = fresh[handler];
  const children = [];
  for (let child = fresh.firstChild; child; child = child.nextSibling)
    children.push(child);
  patchChildren(old, children);
}

const cell = (className, ...children) => element("td", {className}, ...children);
const link = (href, text) => element("a", {href}, text);
const count = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0}).format;
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);
const joined = (items, separator) => items.flatMap((item, i) => i ? [separator, item].flat() : item);
const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const signed = (value, text) => value ? (value > 0 ? "+" : "−") + text(Math.abs(value)) : "";

/** Rounds a tie to even, as the terminal's printf does and toFixed does not. */
function fixed(value, digits) {
  const isTie = value * 2 ** (digits + 1) % 2 === 1, scale = 10 ** digits;
  return (isTie ? 2 * Math.round(value * scale / 2) / scale : value).toFixed(digits);
}

/**
 * @param {number} part
 * @param {number} whole
 * @param {number} digits
 */
function percent(part, whole, digits = 1) {
  const text = fixed(100 * (part / (whole || 1)), digits);
  return part && !Number(text) ? `<${(10 ** -digits).toFixed(digits)}%` : text + "%";
}

/** @param {number} value */
const threeDigits = value => value >= 100 ? count(value) : value.toFixed(value >= 10 ? 1 : 2);

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  const [size, unit] = [[36e11, "h"], [1e9, "s"], [1e6, "ms"]].find(([size]) => nanoseconds >= size) ?? [1e3, "µs"];
  return nanoseconds ? `${threeDigits(nanoseconds / size)} ${unit}` : "0";
}

/**
 * Keeps the last result for as long as the arguments stay the same.
 * @template {Function} F
 * @param {F} compute
 */
function remembered(compute) {
  let last, result;
  return (...given) => {
    if (!last || given.some((each, i) => each !== last[i]))
      result = compute(...given);
    last = given;
    return result;
  };
}

/** @param {string} name Of a custom property in page.css. */
const colour = name => getComputedStyle(document.documentElement).getPropertyValue("--" + name);

/**
 * Clears a canvas and gives it a size in CSS pixels.
 * @returns {CanvasRenderingContext2D}
 */
function freshCanvas(canvas, width, height) {
  // Browsers refuse a canvas that is much taller.
  const scale = Math.min(devicePixelRatio, 16000 / height);
  Object.assign(canvas, {width: width * scale, height: height * scale});
  Object.assign(canvas.style, {width: width + "px", height: height + "px"});
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  return Object.assign(pen, {font: "12px system-ui, sans-serif", textBaseline: "middle"});
}

/**
 * @param {MouseEvent} event
 * @param {string[]} [lines] None hides it.
 */
function showTip(event, lines = []) {
  const tip = byId("tip");
  tip.hidden = !lines.length;
  tip.replaceChildren(...lines.filter(Boolean).map(line => element("div", {}, line)));
  tip.style.left = 0;
  tip.style.left = clamp(event.clientX + 14, 0, innerWidth - tip.offsetWidth - 4) + "px";
  const fitsBelow = event.clientY + tip.offsetHeight + 20 < innerHeight;
  tip.style.top = event.clientY + (fitsBelow ? 16 : -tip.offsetHeight - 8) + "px";
}
