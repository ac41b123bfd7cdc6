// The call tree, top-down or bottom-up. It opens along the heaviest path, and a search keeps the stacks with a match.

const BRANCHES_AT_FIRST = 12, MOST_OPENED_BY_ITSELF = 60;

/** Paths are functions joined by commas. `open` and `limits` have what the user has changed. */
const treeView = {
  open: new Map(),
  limits: new Map(),
  chosen: "",
  shape: "",
  rows: [],
  lines: []
};
const treeRoot = remembered(rootBranch);

/** @param {Shown} all */
function drawTree(all) {
  const matches = matchingFunctions(state.search), shown = matchingStacks(all, matches);
  const shape = JSON.stringify([state.up, state.search, state.focus]);
  if (shape !== treeView.shape)
    Object.assign(treeView, {open: new Map(), limits: new Map(), shape});
  const selves = columnsOf(shown, "self").map(column => ({...column, className: `self ${column.className ?? ""}`}));
  const columns = [...columnsOf(shown, "total"), ...selves], lines = [];
  const rank = branch => shown.base ? Math.max(branch.total, branch.baseTotal) : branch.total;
  const root = treeRoot(shown, Boolean(state.up));
  treeView.rows = [];
  const addBelow = (above, abovePath, isLeading) => {
    const below = branchesBelow(shown, above).sort((a, b) => rank(b) - rank(a));
    const limit = treeView.limits.get(abovePath) ?? (above.depth ? BRANCHES_AT_FIRST : Infinity);
    below.slice(0, limit).forEach((branch, i) => {
      const path = `${abovePath},${branch.func}`, canOpen = hasBranches(shown, branch);
      const leads = isLeading && (!i || rank(branch) > 0.1 * rank(root)) &&
                    branch.depth < MOST_OPENED_BY_ITSELF && !matches?.[above.func] &&
                    (!state.up || !i && branch.depth < 3);
      const row = {branch, path, canOpen, isOpen: canOpen && (treeView.open.get(path) ?? leads)};
      treeView.rows.push(row);
      lines.push(row);
      if (row.isOpen)
        addBelow(branch, path, leads);
    });
    if (below.length > limit)
      lines.push({abovePath, depth: above.depth, limit, left: below.length - limit});
  };
  addBelow(root, "", true);
  const chosen = chosenTreeRow();
  const headings = [
    ...columns.map(column => figureHeading(column, column.label)),
    element("th", {}, state.up ? "Function, then its callers" : "Function, then what it calls")
  ];
  treeView.lines = lines;
  fillPane(byId("tree-view"), headings, lines,
           line => line.branch ? treeLine(line, columns, line === chosen) : moreLine(line, columns));
}

/** Opens the way to the chosen function's heaviest call, unless one is listed, and scrolls to it. */
function revealInTree() {
  const {tree, now} = currentWeights(), func = chosenFunction(), total = now.byNode.total;
  if (func >= 0 && !chosenTreeRow() && !state.up) {
    let node = 0, path = "";
    for (let other = 1; other < tree.size; other++)
      if (tree.func[other] === func && total[other] > (node && total[node]))
        node = other;
    const callers = [];
    for (node = tree.parent[node]; node; node = tree.parent[node])
      callers.unshift(tree.func[node]);
    for (const caller of callers) {
      treeView.open.set(path += "," + caller, true);
      treeView.limits.set(path, Infinity);
    }
    drawPage();
  }
  showRow(byId("tree-view"), treeView.lines.indexOf(chosenTreeRow()));
}

function chosenTreeRow() {
  const func = chosenFunction(), rows = treeView.rows.filter(row => row.branch.func === func);
  return rows.find(row => row.path === treeView.chosen) ?? rows[0];
}

function chooseTreeRow(row, isOpen = row.isOpen) {
  treeView.chosen = row.path;
  if (isOpen !== row.isOpen)
    treeView.open.set(row.path, isOpen);
  update({func: data.functions[row.branch.func].key}, "replace");
  showRow(byId("tree-view"), treeView.lines.indexOf(chosenTreeRow()));
}

/**
 * Stands for the lighter branches.
 * @param {Column[]} columns
 */
function moreLine({abovePath, depth, limit, left}, columns) {
  const onclick = () => {
    treeView.limits.set(abovePath, limit * 10);
    drawPage();
    showRow(byId("tree-view"), -1);
  };
  const more = element("button", {className: "more", onclick, style: `margin-left: calc(${depth} * var(--step) + 16px)`},
                       `${count(left)} more…`);
  return element("tr", {}, columns.map(column => cell(column.className ?? "")), cell("function", more));
}

/** @param {Column[]} columns */
function treeLine(row, columns, isChosen) {
  const twisty = element("button", {className: "twisty", tabIndex: -1, ariaLabel: "Open or close"},
                         !row.canOpen ? ""
                         : row.isOpen ? "▾"
                                      : "▸");
  twisty.style.marginLeft = `calc(${row.branch.depth - 1} * var(--step))`;
  const onclick = event =>
      void (event.target.closest("a") || chooseTreeRow(row, row.isOpen !== (event.target.matches(".twisty"))));
  return element("tr", {
    onclick,
    className: isChosen ? "chosen" : "",
    ariaLevel: row.branch.depth,
    ariaExpanded: row.canOpen ? String(row.isOpen) : null
  },
                 columns.map(column => figureCell(column, row.branch)), functionCell(row.branch.func, twisty));
}

/** @param {KeyboardEvent} event */
function moveInTree(event) {
  const rows = treeView.rows, row = chosenTreeRow(), at = rows.indexOf(row);
  if (!rows.length || !rowStep(event) && !["ArrowLeft", "ArrowRight"].includes(event.key))
    return;
  event.preventDefault();
  if (!row || rowStep(event))
    chooseTreeRow(rows[clamp(at + (rowStep(event) ?? 1), 0, rows.length - 1)]);
  else if (event.key === "ArrowRight")
    chooseTreeRow(row.isOpen ? rows[at + 1] : row, row.isOpen ? undefined : row.canOpen);
  else
    chooseTreeRow(row.isOpen ? row : rows.find(other => other.branch === row.branch.above) ?? row,
                  row.isOpen ? false : undefined);
}

function startTree() {
  byId("tree-view").onkeydown = moveInTree;
}
