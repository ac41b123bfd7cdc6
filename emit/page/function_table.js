// The table of functions, with the callers and callees of the chosen one.

/** `order` has the functions that the table lists. */
const functionTable = {
  order: []
};

/**
 * @param {number} func
 * @param {"push"|"replace"} entry
 */
function chooseFunction(func, entry) {
  update({func: data.functions[func].key}, entry);
  showChosenRow();
}

/**
 * @param {"table"|"callers"|"callees"} id
 * @param {Column[]} columns
 * @param {(Figures & {func: number})[]} rows
 */
function fillTable(id, headings, columns, rows, chosen) {
  fillPane(byId(id), headings, rows,
           row => element("tr", {
             className: row.func === chosen ? "chosen" : "",
             tabIndex: id === "table" ? -1 : 0,
             onclick: event =>
                 void (event.target.closest("a") || chooseFunction(row.func, id === "table" ? "replace" : "push")),
             onkeydown(event) {
               if (event.key !== " " && event.key !== "Enter")
                 return;
               event.preventDefault();
               event.stopPropagation();
               event.target.click();
             },
           },
                          columns.map(column => figureCell(column, row)), functionCell(row.func)));
}

function showChosenRow() {
  showRow(byId("table"), functionTable.order.indexOf(subjectFunction()));
}

/**
 * @param {Shown} shown
 * @param {number} chosen
 */
function drawNeighbours(shown, chosen) {
  const [now, base] =
      [shown.now, shown.base].map(side => side && chosen >= 0 ? neighboursOf(shown.tree, side.byNode, chosen) : null);
  const columns = columnsOf(shown, "total"), rank = shown.base ? row => Math.abs(columns[2].of(row)) : row => row.total;
  for (const [id, title] of [["callers", "Callers of"], ["callees", "Called by"]]) {
    const rows = [];
    now?.[id].forEach((total, func) => {
      if (total || base?.[id][func])
        rows.push({func, total, baseTotal: base?.[id][func] ?? 0});
    });
    rows.sort((a, b) => rank(b) - rank(a));
    const heading = element("th", {className: "function"}, `${title} ${data.functions[chosen]?.name ?? "…"}`);
    fillTable(id, [...columns.map(column => figureHeading(column, column.label)), heading], columns, rows, -1);
  }
}

/** @param {Shown} shown */
function drawFunctionTable(shown) {
  const columns = [...columnsOf(shown, "self"), ...columnsOf(shown, "total")],
        matches = matchingFunctions(state.search);
  const isRising = state.sort.startsWith("-");
  const sorted =
      columns.find(column => column.key === state.sort.slice(Number(isRising))) ?? columns[shown.base ? 2 : 0];
  const figures = data.functions.map((_, func) => figuresOf(shown, func));
  const ranks = new Float64Array(figures.map(row => isRising ? -sorted.of(row) : sorted.of(row)));
  const rows = figures.filter(row => (row.total || row.baseTotal) && (!matches || matches[row.func]))
                   .sort((a, b) => ranks[b.func] - ranks[a.func] || b.total - a.total);
  const headings = columns.map(column => {
    const sort = column.key === sorted.key && !isRising ? "-" + column.key : column.key;
    const heading = figureHeading(column, element("button", {onclick: () => update({sort})}, column.label,
                                                  column === sorted ? isRising ? " ▴" : " ▾" : ""));
    heading.dataset.key = column.key;
    return Object.assign(heading, {ariaSort: column !== sorted ? null : isRising ? "ascending" : "descending"});
  });
  functionTable.order = rows.map(row => row.func);
  byId("functions-view").classList.toggle("comparing", Boolean(shown.base));
  fillTable("table", [...headings, element("th", {}, "Function")], columns, rows, subjectFunction());
  drawNeighbours(shown, subjectFunction());
}

/**
 * The chosen function; in the table, the first row stands in.
 * @returns {number} -1 for none.
 */
function subjectFunction() {
  return chosenFunction() < 0 && state.view === "functions" ? functionTable.order[0] ?? -1 : chosenFunction();
}

function startFunctionTable() {
  byId("table").onkeydown = event => {
    const order = functionTable.order;
    if (!rowStep(event) || !order.length)
      return;
    event.preventDefault();
    chooseFunction(order[clamp(order.indexOf(subjectFunction()) + rowStep(event), 0, order.length - 1)], "replace");
  };
}
