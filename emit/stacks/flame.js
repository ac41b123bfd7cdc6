// Draws the flame graph from the tree in the page, and only the frames that are wide enough to see.
// Names reach the page through textContent alone, so they stay text.
"use strict";
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const KINDS = ["", "inlined", "kernel", ""];
  const [DEPTH, LABEL, COLOUR, GAP, TOTAL, SELF, BASE_TOTAL, BASE_SELF] = [0, 1, 2, 3, 4, 5, 6, 7];
  const SEARCH_WIDTH = 220;
  const LEAST_PAGE_WIDTH = 700;

  const byId = (id) => document.getElementById(id);
  const page = byId("frames").ownerSVGElement;
  const { margin, head, foot, row, letter, leastWidth, inverted, hasBase } = JSON.parse(byId("settings").textContent);
  const unit = byId("unit").textContent;
  const labels = byId("labels").textContent.split("\n").map((line) => ({ kind: KINDS[line[0]], name: line.slice(1) }));
  const numbers = JSON.parse(byId("numbers").textContent);
  const stride = hasBase ? BASE_SELF + 1 : SELF + 1;
  const count = numbers.length / stride;
  const get = (frame, field) => numbers[frame * stride + field];
  const whole = get(0, TOTAL);

  // A frame's descendants follow it, up to its end.
  const starts = new Float64Array(count);
  const parents = new Int32Array(count);
  const ends = new Int32Array(count).fill(count);
  function link() {
    const open = [0];
    for (let frame = 1; frame < count; frame++) {
      let sibling = 0;
      while (open.length > get(frame, DEPTH)) ends[(sibling = open.pop())] = frame;
      parents[frame] = open[open.length - 1];
      starts[frame] = get(frame, GAP) + (sibling ? starts[sibling] + get(sibling, TOTAL) : starts[parents[frame]]);
      open.push(frame);
    }
  }

  function add(parent, tag, attributes, text, space = SVG) {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    if (text) element.textContent = text;
    return element;
  }

  const reset = add(page, "text", { id: "reset", x: margin, y: 24 }, "Reset zoom");
  const matched = add(page, "text", { id: "matched", y: 50 });
  const details = add(page, "text", { id: "details", x: margin });
  const searchBox = add(page, "foreignObject", { y: 8, width: SEARCH_WIDTH, height: 24 });
  const searchAttributes = { id: "search", type: "search", placeholder: "Search (Ctrl-F)", "aria-label": "Search" };
  const search = add(searchBox, "input", searchAttributes, "", "http://www.w3.org/1999/xhtml");
  let focus = 0;
  let matches = [];
  let height = Number(page.getAttribute("height"));

  const amountFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 9 });
  const percent = (weight) => `${((100 * weight) / whole).toFixed(2)}%`;
  const change = (weight) => (weight < 0 ? "" : "+") + percent(weight);

  function describe(frame) {
    const { name, kind } = labels[get(frame, LABEL)];
    const [total, self] = [get(frame, TOTAL), get(frame, SELF)];
    let text = `${name}${kind && ` [${kind}]`} (${amountFormat.format(total)} ${unit}, ${percent(total)}; self ${percent(self)}`;
    if (hasBase) text += `; change ${change(total - get(frame, BASE_TOTAL))}, self ${change(self - get(frame, BASE_SELF))}`;
    return `${text})`;
  }

  function shorten(name, width) {
    const room = Math.floor((width - 4) / letter);
    return name.length <= room ? name : `${name.slice(0, room - 2)}..`;
  }

  function drawFrame(parent, { frame, x, width }) {
    const depth = get(frame, DEPTH);
    const label = get(frame, LABEL);
    const y = inverted ? head + depth * row : height - foot - (depth + 1) * row;
    const classes = [labels[label].kind, frame < focus ? "caller" : "", matches[label] ? "match" : ""];
    const group = add(parent, "g", { class: classes.join(" ").trim(), "data-frame": frame });
    add(group, "title", {}, describe(frame));
    add(group, "rect", { x, y, width, height: row - 1, class: `c${get(frame, COLOUR)}` });
    if (width >= 4 * letter) add(group, "text", { x: x + 3, y: y + row - 5 }, shorten(labels[label].name, width));
  }

  function visibleFrames(fullWidth) {
    const visible = [];
    for (let frame = focus; frame > 0; ) visible.push({ frame: (frame = parents[frame]), x: margin, width: fullWidth });
    const scale = fullWidth / get(focus, TOTAL);
    for (let frame = focus; frame < ends[focus]; ) {
      const width = get(frame, TOTAL) * scale;
      const isVisible = frame === focus || width >= leastWidth;
      if (isVisible) visible.push({ frame, x: margin + (starts[frame] - starts[focus]) * scale, width });
      frame = isVisible ? frame + 1 : ends[frame];
    }
    return visible;
  }

  function draw() {
    const width = Math.max(LEAST_PAGE_WIDTH, window.innerWidth - 16);
    const visible = visibleFrames(width - 2 * margin);
    // The page never shrinks, so that frames stay under the pointer.
    for (const { frame } of visible) height = Math.max(height, head + (get(frame, DEPTH) + 1) * row + foot);
    page.setAttribute("width", width);
    page.setAttribute("height", height);
    page.setAttribute("viewBox", `0 0 ${width} ${height}`);
    searchBox.setAttribute("x", width - margin - SEARCH_WIDTH);
    matched.setAttribute("x", width - margin);
    details.setAttribute("y", height - 12);
    reset.classList.toggle("hidden", focus === 0);
    const frames = document.createDocumentFragment();
    for (const each of visible) drawFrame(frames, each);
    byId("frames").replaceChildren(frames);
  }

  // Names are full of brackets and stars, so the text itself matches too. Capitals make the case count.
  function matcherFor(text) {
    const ignoresCase = text === text.toLowerCase();
    const contains = (name) => (ignoresCase ? name.toLowerCase() : name).includes(text);
    if (/^\[[^\]-]{4,}\]$/.test(text)) return contains;
    try {
      const pattern = new RegExp(text, ignoresCase ? "i" : "");
      return (name) => contains(name) || pattern.test(name);
    } catch {
      return contains;
    }
  }

  // A stack counts once, however many of its frames match, and whether or not they are drawn.
  function find() {
    const matcher = matcherFor(search.value);
    matches = search.value ? labels.map(({ name }, label) => label > 0 && matcher(name)) : [];
    let sum = 0;
    for (let frame = 0; frame < count; ) {
      const isMatch = matches[get(frame, LABEL)];
      sum += isMatch ? get(frame, TOTAL) : 0;
      frame = isMatch ? ends[frame] : frame + 1;
    }
    matched.textContent = search.value ? `Matched: ${percent(sum)}` : "";
    draw();
  }

  function zoom(frame) {
    focus = frame;
    draw();
  }

  // Just after a drawing, the target may be the frames' parent.
  function onFrame(type, action) {
    byId("frames").addEventListener(type, (event) => {
      const group = event.target.closest("[data-frame]");
      if (group) action(Number(group.dataset.frame));
    });
  }

  onFrame("click", zoom);
  onFrame("mouseover", (frame) => (details.textContent = describe(frame)));
  byId("frames").addEventListener("mouseout", () => (details.textContent = ""));
  reset.addEventListener("click", () => zoom(0));
  search.addEventListener("input", find);
  window.addEventListener("resize", draw);
  window.addEventListener("keydown", (event) => {
    if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      search.focus();
    } else if (event.key === "Escape") {
      search.value = "";
      focus = 0;
      find();
    }
  });
  link();
  draw();
})();
