// The columns and cells that the call tree, the function table and the callers share.

const ROW_HEIGHT = 22; // as in page.css
const SPARE_ROWS = 2;

/**
 * @typedef {{key: string, label: string, help: string, of: (row: Figures) => number, text: (value: number) => string,
 *            className?: string, barOf?: number}} Column
 */

/**
 * @param {Shown} shown
 * @param {"self"|"total"} kind
 * @returns {Column[]}
 */
function columnsOf({now, base, isAbsolute}, kind) {
  const label = kind === "self" ? "Self" : "Total", baseKind = "base" + label, of = row => row[kind];
  const help = kind === "self" ? "In its own code" : "With all that it calls", amount = value => amountText(value, now);
  const own = {key: kind, label, help, of, text: amount};
  const share =
      {key: kind, label: label + " %", help, of, text: value => percent(value, now.weight), barOf: now.weight};
  if (!base)
    return [share, {...own, className: kind === "self" ? "extra" : ""}];
  return [
    {
      key: kind + "-base",
      label: "Baseline",
      help: help + ", in the baseline",
      of: row => row[baseKind],
      text: value => amountText(value, base),
      className: "faint extra"
    },
    {...own, barOf: now.weight, className: "extra"},
    isAbsolute && {
      key: kind + "-change",
      label: "Δ " + kind,
      help: "The selection less the baseline",
      isChange: true,
      of: row => row[kind] - row[baseKind],
      text: value => signed(value, amount)
    },
    {
      key: kind + "-shift",
      label: "Δ share",
      help: `The change of its ${kind} share, in percentage points`,
      isChange: true,
      of: row => row[kind] / (now.weight || 1) - row[baseKind] / (base.weight || 1),
      text: value => Math.abs(value) < 0.0005 ? "" : signed(value, part => (100 * part).toFixed(1) + " pt")
    },
  ].filter(Boolean);
}

/**
 * @param {Column} column
 * @param {Figures} row
 */
function figureCell(column, row) {
  const value = column.of(row), made = cell("number " + (column.className ?? ""), value ? column.text(value) : "");
  made.dataset.key = column.key;
  made.dataset.value = value;
  if (column.isChange)
    made.classList.add(value > 0 ? "grew" : "shrank");
  if (column.barOf) {
    made.classList.add("bar");
    made.style.setProperty("--share", 100 * value / column.barOf + "%");
  }
  return made;
}

/**
 * @param {Column} column
 * @param {...(Node|string)} content
 */
const figureHeading = (column, ...content) =>
    element("th", {className: "number " + (column.className ?? ""), title: column.help}, ...content);

/** @param {Func} func */
function whereIs({kind, file, binary}) {
  return [kind === "inlined" ? kind : "", baseName(file), baseName(binary)].filter(Boolean).join(" · ");
}

/**
 * The name links to the code, for another tab. A plain click on it is one on its row.
 * @param {number} number
 * @param {...Node} before
 */
function functionCell(number, ...before) {
  const func = data.functions[number], found = searchPattern(state.search)?.exec(func.name);
  const around = found && [func.name.slice(0, found.index), func.name.slice(found.index + found[0].length)];
  const text = found ? [around[0], element("mark", {}, found[0]), around[1]] : func.name;
  const name =
      element("a", {href: addressWith({view: "code", func: func.key, code: ""}), tabIndex: -1, title: func.name}, text);
  return cell("function", before, name, element("span", {className: "tag"}, whereIs(func)));
}

/**
 * Fills a pane with a table, of which only the rows in sight exist.
 * @template T
 * @param {HTMLElement} pane
 * @param {Node[]} headings
 * @param {T[]} items
 * @param {(item: T) => HTMLElement} makeLine
 */
function fillPane(pane, headings, items, makeLine) {
  if (!pane.firstChild)
    pane.append(element("table", {className: "rows"}, element("thead", {}), element("tbody", {})));
  const table = pane.firstChild, [head, body] = table.children;
  const spacer = rows => element("tr", {ariaHidden: "true", style: `height: ${rows * ROW_HEIGHT}px`});
  const fitting = Math.ceil(pane.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  let drawn = -1;
  pane.onscroll = () => {
    const first = clamp(Math.floor(pane.scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0, Math.max(0, items.length - fitting));
    if (first === drawn)
      return;
    const lines = items.slice(drawn = first, first + fitting).map((item, i) => Object.assign(makeLine(item), {
      ariaRowIndex: first + i + 2
    }));
    patchChildren(body, [spacer(first), ...lines, spacer(items.length - first - lines.length)]);
  };
  pane.onscroll();
  patchChildren(head, [element("tr", {}, headings)]);
  table.ariaRowCount = items.length + 1;
}

/**
 * Gives a pane the keys, and brings one of its rows into sight.
 * @param {HTMLElement} pane
 * @param {number} row
 */
function showRow(pane, row) {
  pane.focus({preventScroll: true});
  if (row >= 0)
    pane.scrollTop = clamp(pane.scrollTop, (row + 3) * ROW_HEIGHT - pane.clientHeight, row * ROW_HEIGHT);
  pane.onscroll();
}

/**
 * For a tip or the footer.
 * @param {Figures} figures
 * @param {Shown} shown
 * @returns {string[]}
 */
function figureLines(figures, {now, base, isAbsolute}) {
  const text = (weight, side) => `${amountText(weight, side)} (${percent(weight, side.weight)})`;
  return [["total", figures.total, figures.baseTotal], ["self", figures.self, figures.baseSelf]].map(
      ([kind, weight, before]) => {
        const change = base && isAbsolute && weight !== before
                           ? ", " + signed(weight - before, value => amountText(value, now))
                           : "";
        return `${kind} ${text(weight, now)}` + (base ? `, was ${text(before, base)}${change}` : "");
      });
}

/**
 * @param {Shown} shown
 * @param {number} func
 * @returns {Figures & {func: number}}
 */
function figuresOf({now, base}, func) {
  const sums = now.byFunction(), before = base?.byFunction();
  return {
    func,
    self: sums.self[func],
    total: sums.total[func],
    baseSelf: before?.self[func] ?? 0,
    baseTotal: before?.total[func] ?? 0
  };
}

/**
 * How far a key moves through rows.
 * @param {KeyboardEvent} event
 * @returns {number|undefined}
 */
const rowStep = event =>
    ({ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity})[event.key];
